// Stops a build whose imported headers say something other than they did when Sluice read them.
#ifndef SLUICE_INTERNAL_IMPORTS_H
#define SLUICE_INTERNAL_IMPORTS_H

#define SL_CHANGED " differs from what Sluice read: compile the .pipe file again with these headers"

#define SL_SIGNED_TYPE(bytes) \
  ((bytes) == 1 ? SL_I8 : (bytes) == 2 ? SL_I16 : (bytes) == 4 ? SL_I32 : SL_I64)
#define SL_UNSIGNED_TYPE(bytes) \
  ((bytes) == 1 ? SL_U8 : (bytes) == 2 ? SL_U16 : (bytes) == 4 ? SL_U32 : SL_U64)

// SL_TYPE_OF gives the sl_type of an expression, or -1.
#ifdef __cplusplus

#include <type_traits>

template <class T>
struct sl_type_for {
  static constexpr int value = std::is_same<T, bool>::value     ? SL_BOOL
                               : std::is_same<T, float>::value  ? SL_F32
                               : std::is_same<T, double>::value ? SL_F64
                               : !std::is_integral<T>::value    ? -1
                               : std::is_signed<T>::value       ? SL_SIGNED_TYPE(sizeof(T))
                                                                : SL_UNSIGNED_TYPE(sizeof(T));
};

#define SL_TYPE_OF(e) sl_type_for<std::decay<decltype(e)>::type>::value
#define SL_RELY_ON(condition, what) static_assert(condition, what SL_CHANGED)

#else

#define SL_TYPE_OF(e)                                \
  _Generic((e),                                      \
      bool: SL_BOOL,                                 \
      float: SL_F32,                                 \
      double: SL_F64,                                \
      signed char: SL_I8,                            \
      short: SL_I16,                                 \
      int: SL_I32,                                   \
      long: SL_SIGNED_TYPE(sizeof(long)),            \
      long long: SL_I64,                             \
      unsigned char: SL_U8,                          \
      unsigned short: SL_U16,                        \
      unsigned: SL_U32,                              \
      unsigned long: SL_UNSIGNED_TYPE(sizeof(long)), \
      unsigned long long: SL_U64,                    \
      default: -1)

// Strict C compares no floats here.
#ifdef __GNUC__
#define SL_RELY_ON(condition, what) __extension__ _Static_assert(condition, what SL_CHANGED)
#else
#define SL_RELY_ON(condition, what) _Static_assert(condition, what SL_CHANGED)
#endif

#endif

#endif
