import type { Target } from "./types.ts";

/** An instruction set for native code. `features` are named as Linux lists them, `flags` as compilers take them. */
export type Flavour = Readonly<{
  name: string;
  target: Target;
  features: readonly string[];
  flags: readonly string[];
}>;

const avx512Features = ["avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni", "fma"];

function x86Flavour(name: string, target: Target, features: readonly string[]): Flavour {
  return { name, target, features, flags: features.map((feature) => `-m${feature.replace("_", "")}`) };
}

/** Fastest first. */
export const flavours: readonly Flavour[] = [
  x86Flavour("avx512-popcount", { lanes: 16, accumulators: 24, dotBytes: true, popCountCost: 1 }, [
    ...avx512Features,
    "avx512_vpopcntdq",
  ]),
  x86Flavour("avx512", { lanes: 16, accumulators: 24, dotBytes: true, popCountCost: 8 }, avx512Features),
  x86Flavour("avx2", { lanes: 8, accumulators: 12, dotBytes: false, popCountCost: 8 }, ["avx2", "fma"]),
  {
    name: "portable",
    target: { lanes: 4, accumulators: 8, dotBytes: false, popCountCost: 12 },
    features: [],
    flags: [],
  },
];

export const compilerFlags = [
  "-O2",
  // Integers wrap, memory is read under any type, and floats round after every step unless the IR says otherwise.
  "-fwrapv",
  "-fno-strict-aliasing",
  "-ffp-contract=off",
  "-fno-math-errno",
  // GCC 12 rewrites some loops' addresses from a base of zero, takes that for a null pointer, and drops their stores.
  "-fno-delete-null-pointer-checks",
];

// x86 instructions are spelt as inline assembly: <immintrin.h> alone takes longer to compile than a kernel.
const definitions = `
typedef int i32; typedef long long i64; typedef float f32; typedef double f64;
typedef unsigned ui32; typedef unsigned long long ui64;
#define VECTOR(T) typedef T v##T __attribute__((vector_size(4 * LANES), aligned(4)));
VECTOR(i32) VECTOR(i64) VECTOR(f32) VECTOR(f64) VECTOR(ui32) VECTOR(ui64)
typedef i32 hi32 __attribute__((vector_size(2 * LANES)));
typedef f32 hf32 __attribute__((vector_size(2 * LANES)));
typedef union { vi32 whole; hi32 half[2]; } halves_i32;
typedef union { vf32 whole; hf32 half[2]; } halves_f32;
#define INLINE static inline __attribute__((always_inline))
#define EACH(T, VALUE) { T r; _Pragma("GCC unroll 16") for (int i = 0; i < (int)(sizeof r / sizeof r[0]); i++) r[i] = VALUE; return r; }
#define ASM(T, CODE, ...) { T r; __asm__(CODE : "=v"(r) : __VA_ARGS__); return r; }
#define SELECT(T, M, mask, a, b) ((T)(((M)(mask) & (M)(a)) | (~(M)(mask) & (M)(b))))
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vi32){__VA_ARGS__})
#endif
#define COMPARED_EXTREMES(T, M) \\
  INLINE T minimum_##T(T a, T b) { return SELECT(T, M, a < b, a, b); } \\
  INLINE T maximum_##T(T a, T b) { return SELECT(T, M, a > b, a, b); }
#define X86_EXTREMES(T, MIN, MAX) \\
  INLINE T minimum_##T(T a, T b) ASM(T, MIN " %2, %1, %0", "v"(a), "v"(b)) \\
  INLINE T maximum_##T(T a, T b) ASM(T, MAX " %2, %1, %0", "v"(a), "v"(b))

#if LANES == 4
#define FLOATS(T, M, SUFFIX) COMPARED_EXTREMES(T, M) \\
  INLINE T floor_##T(T a) EACH(T, __builtin_floor##SUFFIX(a[i])) \\
  INLINE T nearest_##T(T a) EACH(T, __builtin_rint##SUFFIX(a[i])) \\
  INLINE T squareRoot_##T(T a) EACH(T, __builtin_sqrt##SUFFIX(a[i])) \\
  INLINE T multiplyAdd_##T(T a, T b, T c) { return a * b + c; }
FLOATS(vf32, vi32, f) FLOATS(vf64, vi64, ) COMPARED_EXTREMES(vi32, vi32)
#else
#if LANES == 16
#define ROUND "vrndscale"
#define IN_EACH_128_BITS(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#else
#define ROUND "vround"
#define IN_EACH_128_BITS(...) __VA_ARGS__, __VA_ARGS__
#endif
#define FLOATS(T, S) X86_EXTREMES(T, "vmin" S, "vmax" S) \\
  INLINE T floor_##T(T a) ASM(T, ROUND S " $9, %1, %0", "v"(a)) \\
  INLINE T nearest_##T(T a) ASM(T, ROUND S " $8, %1, %0", "v"(a)) \\
  INLINE T squareRoot_##T(T a) ASM(T, "vsqrt" S " %1, %0", "v"(a)) \\
  INLINE T multiplyAdd_##T(T a, T b, T c) { __asm__("vfmadd231" S " %2, %1, %0" : "+v"(c) : "v"(a), "v"(b)); return c; }
FLOATS(vf32, "ps") FLOATS(vf64, "pd") X86_EXTREMES(vi32, "vpminsd", "vpmaxsd")
#endif

#if LANES == 16
X86_EXTREMES(vi64, "vpminsq", "vpmaxsq")
INLINE vi32 dotPairs_vi32(vi32 s, vi32 a, vi32 b) { __asm__("vpdpwssd %2, %1, %0" : "+v"(s) : "v"(a), "v"(b)); return s; }
INLINE vi32 dotBytes_vi32(vi32 s, vi32 a, vi32 b) { __asm__("vpdpbusd %2, %1, %0" : "+v"(s) : "v"(a), "v"(b)); return s; }
#else
COMPARED_EXTREMES(vi64, vi64)
#if LANES == 8
INLINE vi32 pairs(vi32 a, vi32 b) ASM(vi32, "vpmaddwd %2, %1, %0", "v"(a), "v"(b))
#elif defined __SSE2__
INLINE vi32 pairs(vi32 a, vi32 b) { __asm__("pmaddwd %1, %0" : "+x"(a) : "x"(b)); return a; }
#else
INLINE vi32 pairs(vi32 a, vi32 b) { return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16); }
#endif
INLINE vi32 dotPairs_vi32(vi32 s, vi32 a, vi32 b) { return s + pairs(a, b); }
#endif

#ifdef __AVX512VPOPCNTDQ__
INLINE vi32 popCount_vi32(vi32 a) ASM(vi32, "vpopcntd %1, %0", "v"(a))
#elif LANES > 4
INLINE vi32 nibbleCounts(vi32 a) {
  const vi32 counts = {IN_EACH_128_BITS(0x02010100, 0x03020201, 0x03020201, 0x04030302)};
  ASM(vi32, "vpshufb %2, %1, %0", "v"(counts), "v"(a & 0x0f0f0f0f))
}
INLINE vi32 bytePairs(vi32 a) ASM(vi32, "vpmaddubsw %2, %1, %0", "v"(a), "v"((vi32){} + 0x01010101))
INLINE vi32 popCount_vi32(vi32 a)
  ASM(vi32, "vpmaddwd %2, %1, %0", "v"(bytePairs(nibbleCounts(a) + nibbleCounts(a >> 4))), "v"((vi32){} + 0x00010001))
#else
INLINE vi32 popCount_vi32(vi32 word) {
  vui32 a = (vui32)word;
  a -= a >> 1 & 0x55555555;
  a = (a & 0x33333333) + (a >> 2 & 0x33333333);
  return (vi32)(((a + (a >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
}
#endif

// Large pages spare the processor most of its look-ups when rows are read in any order. Linux may decline.
void trigsmith_advise(char *memory, int bytes) {
#ifdef __linux__
  extern int madvise(void *, __SIZE_TYPE__, int);
  enum { hugePages = 14 };
  madvise(memory, bytes, hugePages);
#endif
}

INLINE vf32 absolute_vf32(vf32 a) { return (vf32)((vui32)a << 1 >> 1); }
INLINE vf64 absolute_vf64(vf64 a) { return (vf64)((vui64)a << 1 >> 1); }
`;

/** The types and helper functions that printed kernels use, in the dialect of GCC and Clang. */
export function preludeFor({ lanes }: Target): string {
  return `#define LANES ${lanes}${definitions}`;
}
