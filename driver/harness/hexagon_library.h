// Stands in for <assert.h>, <stdio.h>, <stdlib.h> and <string.h> where Hexagon has no C library.
#ifndef SLUICE_HEXAGON_LIBRARY_H
#define SLUICE_HEXAGON_LIBRARY_H

#include <stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define static_assert _Static_assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) ((condition) ? (void)0 : abort())
#endif

typedef struct sl_file FILE;
extern FILE *const stdout;
extern FILE *const stderr;
/// These take flags, widths and precisions. %e and %g are printed as %f is.
int printf(const char *format, ...);
int fprintf(FILE *file, const char *format, ...);
int puts(const char *text);
int fputs(const char *text, FILE *file);
int putchar(int character);
int fflush(FILE *file);

_Noreturn void abort(void);
_Noreturn void exit(int status);
void *malloc(size_t bytes);
void *calloc(size_t count, size_t bytes);
void free(void *memory);
int abs(int a);
long labs(long a);
long long llabs(long long a);

void *memcpy(void *to, const void *from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);
void *memset(void *to, int byte, size_t bytes);
int memcmp(const void *a, const void *b, size_t bytes);
size_t strlen(const char *text);
int strcmp(const char *a, const char *b);
char *strstr(const char *text, const char *part);

#endif
