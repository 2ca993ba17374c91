// Checks the encodings against binutils' disassembler.
#include <cstdio>
#include <fstream>
#include <regex>

#include "test/support/library.h"

extern "C" {
#include "src/jit/emitter.h"
}

namespace xnn_test {
namespace {

#if XNN_HAS_JIT

#if defined(__x86_64__)
const char kDisassembler[] = "objdump -D -b binary -m i386:x86-64 -M intel --no-show-raw-insn ";
constexpr bool kIsX86 = true;
#else
const char kDisassembler[] = "aarch64-linux-gnu-objdump -D -b binary -m aarch64 --no-show-raw-insn ";
constexpr bool kIsX86 = false;
#endif

constexpr uint8_t kFiller = 0xAA;

class Emitter : public ::testing::Test {
 protected:
  // The instructions emitted since the last call, separated by semicolons.
  std::string Disassembly() {
    const std::string path = ::testing::TempDir() + "/code.bin";
    std::ofstream(path, std::ios::binary)
        .write(reinterpret_cast<char*>(e->code), static_cast<std::streamsize>(e->size));
    e->size = 0;
    FILE* listing = popen((kDisassembler + path).c_str(), "r");
    std::string text;
    const std::regex instruction(R"( *[0-9a-f]+:\t(.*?)\s*(//.*)?\n)"), spaces(R"(\s+)");
    std::cmatch match;
    for (char line[256]; fgets(line, sizeof line, listing) != nullptr;) {
      if (std::regex_match(line, match, instruction)) text += std::regex_replace(match.str(1), spaces, " ") + "; ";
    }
    EXPECT_EQ(pclose(listing), 0);
    return text;
  }

  std::vector<uint8_t> code = std::vector<uint8_t>(XNN_MAX_CODE_SIZE);
  xnn_emitter emitter = {.code = code.data()};
  xnn_emitter* e = &emitter;
};

TEST_F(Emitter, GeneralRegistersAndLoops) {
  xnn_emit_load_register(e, xnn_r_table, {xnn_r_args, 136});
  xnn_emit_set(e, xnn_r_count, 70000);
  const size_t loop = xnn_emit_loop(e, xnn_r_count, 3);
  xnn_emit_advance(e, xnn_r_a, -5000);
  xnn_emit_end_loop(e, xnn_r_count, 3, loop);
  const char* x86 =
      "mov r11,QWORD PTR [rdi+0x88]; mov r10,0x11170; cmp r10,0x3; jb 0x36; add rsi,0xffffffffffffec78; "
      "add r10,0xfffffffffffffffd; cmp r10,0x3; jae 0x1b; ";
  const char* arm =
      "ldr x7, [x0, #136]; mov x6, #0x1170; movk x6, #0x1, lsl #16; cmp x6, #0x3; b.cc 0x28; "
      "mov x9, #0x1388; sub x1, x1, x9; sub x6, x6, #0x3; cmp x6, #0x3; b.cs 0x14; ";
  EXPECT_EQ(Disassembly(), kIsX86 ? x86 : arm);
}

TEST_F(Emitter, CopiesAndPrefetches) {
  xnn_emit_copy_register(e, xnn_r_table, xnn_r_output);
  xnn_emit_prefetch(e, {xnn_r_addend, 640});
  EXPECT_EQ(Disassembly(), kIsX86 ? "mov r11,rcx; prefetcht1 BYTE PTR [r8+0x280]; "
                                  : "add x7, x3, #0x0; prfm pldl2keep, [x4, #640]; ");
}

TEST_F(Emitter, Arithmetic) {
  for (const xnn_vector_op op :
       {xnn_op_move, xnn_op_xor, xnn_op_add, xnn_op_multiply, xnn_op_multiply_add, xnn_op_at_least, xnn_op_at_most}) {
    xnn_emit_vector(e, op, 9, 17, 30);
  }
  xnn_emit_times_value(e, xnn_op_multiply_add_value, 3, 24, 1, {xnn_r_a, 8}, 31);
  xnn_emit_times_value(e, xnn_op_dot_bf16_value, 20, 24, 2, {xnn_r_a, 512}, 31);
  xnn_emit_prelu(e, 1, 28, 29, 27);
  xnn_emit_constant(e, 30, 1);
  const char* x86 =
      "vmovaps zmm9,zmm30; vxorps zmm9,zmm17,zmm30; vaddps zmm9,zmm17,zmm30; vmulps zmm9,zmm17,zmm30; "
      "vfmadd231ps zmm9,zmm17,zmm30; vmaxps zmm9,zmm17,zmm30; vminps zmm9,zmm17,zmm30; "
      "vfmadd231ps zmm3,zmm24,DWORD BCST [rsi+0x8]; vbroadcastss zmm31,DWORD PTR [rsi+0x200]; "
      "vdpbf16ps zmm20,zmm31,zmm24; vdpbf16ps zmm21,zmm31,zmm25; vcmplt_oqps k7,zmm1,zmm29; "
      "vmulps zmm1{k7},zmm1,zmm28; mov r11d,0x3f800000; vpbroadcastd zmm30,r11d; ";
  const char* arm =
      "mov v9.16b, v30.16b; eor v9.16b, v17.16b, v30.16b; fadd v9.4s, v17.4s, v30.4s; "
      "fmul v9.4s, v17.4s, v30.4s; fmla v9.4s, v17.4s, v30.4s; fmax v9.4s, v17.4s, v30.4s; "
      "fmin v9.4s, v17.4s, v30.4s; ldr s31, [x1, #8]; fmla v3.4s, v24.4s, v31.s[0]; "
      "ldr s31, [x1, #512]; bfdot v20.4s, v24.8h, v31.2h[0]; bfdot v21.4s, v25.8h, v31.2h[0]; "
      "fcmlt v29.4s, v1.4s, #0.0; fmul v27.4s, v1.4s, v28.4s; bit v1.16b, v27.16b, v29.16b; "
      "mov x9, #0x0; movk x9, #0x3f80, lsl #16; dup v30.4s, w9; ";
  EXPECT_EQ(Disassembly(), kIsX86 ? x86 : arm);
}

TEST_F(Emitter, LoadsStoresAndShuffles) {
  xnn_emit_load(e, 25, {xnn_r_weights, 128}, xnn_emitter_lanes());
  xnn_emit_load(e, 2, {xnn_r_addend, 20}, 3);
  xnn_emit_store(e, xnn_f32, {xnn_r_output, 4}, 16, 1);
  xnn_emit_store(e, xnn_f16, {xnn_r_output, 32}, 8, xnn_emitter_lanes());
  xnn_emit_repeat(e, 26, {xnn_r_args, 12}, 1, 1);
  xnn_emit_add_pairs(e, 0, 1, 24, 27);
  xnn_emit_shift(e, 5, 4, 2);
  const char* x86 =
      "vmovups zmm25,ZMMWORD PTR [rdx+0x80]; vmovups xmm2{k1}{z},XMMWORD PTR [r8+0x14]; "
      "vmovss DWORD PTR [rcx+0x4],xmm16; vcvtps2ph YMMWORD PTR [rcx+0x20],zmm8,0x0; "
      "vbroadcastss zmm26,DWORD PTR [rdi+0xc]; vmovaps zmm27,zmm0; vpermt2ps zmm27,zmm25,zmm1; "
      "vpermt2ps zmm0,zmm24,zmm1; vaddps zmm0,zmm0,zmm27; valignd zmm5,zmm4,zmm4,0x2; ";
  const char* arm =
      "ldr q25, [x2, #128]; add x9, x4, #0x14; ldr d2, [x9]; add x9, x4, #0x1c; ld1 {v2.s}[2], [x9]; "
      "str s16, [x3, #4]; fcvtn v8.4h, v8.4s; str d8, [x3, #32]; add x9, x0, #0xc; ld1r {v26.4s}, [x9]; "
      "faddp v0.4s, v0.4s, v1.4s; ext v5.16b, v4.16b, v4.16b, #8; ";
  EXPECT_EQ(Disassembly(), kIsX86 ? x86 : arm);
}

TEST_F(Emitter, Bytes) {
  xnn_emit_times_value(e, xnn_op_dot_bytes_value, 7, 24, 1, {xnn_r_a, 4}, 29);
  for (const xnn_vector_op op :
       {xnn_op_to_float, xnn_op_to_nearest, xnn_op_max_bytes, xnn_op_min_bytes, xnn_op_permute}) {
    xnn_emit_vector(e, op, 9, 17, 30);
  }
  xnn_emit_pack_bytes(e, 4, 3, 30, 27);
  const char* x86 =
      "vbroadcastss zmm29,DWORD PTR [rsi+0x4]; vpdpbusd zmm7,zmm29,zmm24; vcvtdq2ps zmm9,zmm30; vcvtps2dq zmm9,zmm30; "
      "vpmaxub zmm9,zmm17,zmm30; vpminub zmm9,zmm17,zmm30; vpermd zmm9,zmm17,zmm30; vpackssdw zmm4,zmm4,zmm5; "
      "vpaddsw zmm4,zmm4,zmm30; vpackssdw zmm27,zmm6,zmm6; vpaddsw zmm27,zmm27,zmm30; vpackuswb zmm4,zmm4,zmm27; ";
  const char* arm =
      "ldr s29, [x1, #4]; sdot v7.4s, v24.16b, v29.4b[0]; scvtf v9.4s, v30.4s; fcvtns v9.4s, v30.4s; "
      "umax v9.16b, v17.16b, v30.16b; umin v9.16b, v17.16b, v30.16b; tbl v9.16b, {v30.16b}, v17.16b; "
      "sqxtn v27.4h, v4.4s; sqxtn2 v27.8h, v5.4s; sqadd v27.8h, v27.8h, v30.8h; sqxtun v4.8b, v27.8h; "
      "sqxtn v27.4h, v6.4s; sqadd v27.8h, v27.8h, v30.8h; sqxtun2 v4.16b, v27.8h; ";
  EXPECT_EQ(Disassembly(), kIsX86 ? x86 : arm);
}

TEST_F(Emitter, FailsRatherThanTruncates) {
  xnn_emit_advance(e, xnn_r_a, ptrdiff_t{1} << 33);
  EXPECT_TRUE(e->failed);
  emitter = {.code = code.data()};
  for (size_t i = 0; i < XNN_MAX_CODE_SIZE; i++) xnn_emit_return(e);
  EXPECT_TRUE(e->failed);
  EXPECT_LE(e->size, code.size());

  // A loop that was never written is not patched.
  std::fill(code.begin(), code.end(), kFiller);
  emitter = {.failed = true, .code = code.data() + 8};
  xnn_emit_end_loop(e, xnn_r_count, 1, xnn_emit_loop(e, xnn_r_count, 1));
  EXPECT_EQ(std::count(code.begin(), code.end(), kFiller), XNN_MAX_CODE_SIZE);
}

#else

TEST(Emitter, IsLeftOut) { EXPECT_EQ(xnn_emitter_lanes(), 0U); }

#endif

}  // namespace
}  // namespace xnn_test
