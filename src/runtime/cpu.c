#include "src/runtime/cpu.h"

#include <cpuinfo.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/runtime/error.h"
#include "src/runtime/float_mode.h"

struct isa {
  const struct xnn_kernels* own;
  size_t parent;  // The index of the set that it extends.
};

extern const struct xnn_kernels xnn_table_for_scalar;

// Features are read from the processor or the kernel directly: cpuinfo needs /sys and /proc, and lacks the newest.
#if defined(__x86_64__)
#include <cpuid.h>

#define ISA_NAMES "scalar, sse41, avx2, avxvnni, avx512, avx512vnni, avx512bf16"
extern const struct xnn_kernels xnn_table_for_sse41, xnn_table_for_avx2, xnn_table_for_avxvnni, xnn_table_for_avx512,
    xnn_table_for_avx512vnni, xnn_table_for_avx512bf16;
enum { scalar, sse41, avx2, avxvnni, avx512, avx512vnni, avx512bf16, isa_count };
static const struct isa isas[isa_count] = {{&xnn_table_for_scalar, scalar},        {&xnn_table_for_sse41, scalar},
                                           {&xnn_table_for_avx2, sse41},           {&xnn_table_for_avxvnni, avx2},
                                           {&xnn_table_for_avx512, avx2},          {&xnn_table_for_avx512vnni, avx512},
                                           {&xnn_table_for_avx512bf16, avx512vnni}};

static void detect_features(bool has[isa_count]) {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __builtin_cpu_init();
  has[sse41] = __builtin_cpu_supports("sse4.1");
  has[avx2] = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2") &&
              __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
  if (has[avx2]) xnn_protect_f16_denormals();
  has[avxvnni] = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
  has[avx512] = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  has[avx512vnni] = __builtin_cpu_supports("avx512vnni");
  has[avx512bf16] = __builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("avx512vbmi");
}
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>

#define ISA_NAMES "scalar, neon, neondot, neoni8mm"
extern const struct xnn_kernels xnn_table_for_neon, xnn_table_for_neondot, xnn_table_for_neoni8mm;
enum { scalar, neon, neondot, neoni8mm, isa_count };
static const struct isa isas[isa_count] = {{&xnn_table_for_scalar, scalar},
                                           {&xnn_table_for_neon, scalar},
                                           {&xnn_table_for_neondot, neon},
                                           {&xnn_table_for_neoni8mm, neondot}};

static void detect_features(bool has[isa_count]) {
  const unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
  has[neon] = first & HWCAP_ASIMD;
  has[neondot] = (first & HWCAP_ASIMDDP) && (first & HWCAP_ASIMDHP);
  has[neoni8mm] = (first & HWCAP_ASIMDFHM) && (second & HWCAP2_I8MM) && (second & HWCAP2_BF16);
}
#else
#define ISA_NAMES "scalar"
enum { scalar, isa_count };
static const struct isa isas[isa_count] = {{&xnn_table_for_scalar, scalar}};

static void detect_features(bool[isa_count]) {}
#endif

static pthread_once_t detection = PTHREAD_ONCE_INIT;
static struct xnn_cpu cpu = {.cores = 1, .l1_bytes = 32 << 10, .l2_bytes = 512 << 10};
static bool supported[isa_count] = {[scalar] = true};
static struct xnn_kernels tables[isa_count];

static void detect_caches() {
  // cpuinfo prints a complaint if it cannot read these.
  if (access("/sys/devices/system/cpu/kernel_max", R_OK) != 0 || access("/proc/cpuinfo", R_OK) != 0) return;
  if (!cpuinfo_initialize() || cpuinfo_get_l1d_caches_count() == 0 || cpuinfo_get_l2_caches_count() == 0) return;
  const struct cpuinfo_cache* l2 = cpuinfo_get_l2_cache(0);
  const size_t threads_per_core = xnn_or_one(cpuinfo_get_core(0)->processor_count);
  cpu.l1_bytes = xnn_max(cpuinfo_get_l1d_cache(0)->size, 16 << 10);
  cpu.l2_bytes = xnn_max(l2->size / xnn_or_one(l2->processor_count / threads_per_core), 128 << 10);
}

static void detect() {
  const long cores = sysconf(_SC_NPROCESSORS_ONLN);
  cpu.cores = cores > 0 ? (size_t)cores : 1;
  detect_caches();
  detect_features(supported);
  for (size_t i = 0; i < isa_count; i++) {
    const size_t parent = isas[i].parent;
    supported[i] = supported[i] && supported[parent];
    tables[i] = *isas[i].own;
#define INHERIT(family) \
  if (tables[i].family == nullptr) tables[i].family = tables[parent].family;
    XNN_KERNEL_FAMILIES(INHERIT)
  }
}

const struct xnn_cpu* xnn_cpu() {
  pthread_once(&detection, detect);
  return &cpu;
}

const char* xnn_isa_name(size_t index) { return index < isa_count ? isas[index].own->isa : nullptr; }

const struct xnn_kernels* xnn_isa_kernels(size_t index) {
  pthread_once(&detection, detect);
  return index < isa_count && supported[index] ? &tables[index] : nullptr;
}

static xnn_result lower_cap(const char* field, const char* name, size_t* cap) {
  if (name == nullptr || name[0] == '\0') return xnn_ok;
  size_t index = 0;
  while (index < isa_count && strcmp(name, xnn_isa_name(index)) != 0) index++;
  XNN_REQUIRE(index < isa_count, "%s is \"%s\", which is none of " ISA_NAMES, field, name);
  *cap = xnn_min(*cap, index);
  return xnn_ok;
}

xnn_result xnn_choose_kernels(const char* max_isa, const struct xnn_kernels** kernels) {
  size_t index = isa_count - 1;
  XNN_TRY(lower_cap("max_isa", max_isa, &index));
  XNN_TRY(lower_cap("XNN_MAX_ISA", getenv("XNN_MAX_ISA"), &index));
  while (xnn_isa_kernels(index) == nullptr) index--;
  *kernels = xnn_isa_kernels(index);
  return xnn_ok;
}
