// What the qemu plugin and the program that it counts agree on.
#ifndef XNN_BENCH_INSTRUCTIONS_COUNTER_H_
#define XNN_BENCH_INSTRUCTIONS_COUNTER_H_

// Linux has no such call. The plugin answers it by writing the count so far, in 64 bits, to the file that it is given.
#define COUNTER_SYSTEM_CALL 9999

#endif  // XNN_BENCH_INSTRUCTIONS_COUNTER_H_
