/* What compilers call on their own accord, for a library that is linked with no C library.
 *
 * The sources call nothing, but a compiler turns the copy of a struct into a call of memcpy. Only
 * the ready-made shared libraries hold this file, and they do not export it. Leave it out of a
 * game, whose C library has all of these. It needs clang and -ffreestanding, without which each
 * loop below would become a call of itself.
 */
#include <stddef.h>
#include <stdint.h>

void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int value, size_t size);
int memcmp(const void *left, const void *right, size_t size);

void *memcpy(void *restrict to, const void *restrict from, size_t size) {
    for (size_t i = 0; i < size; i++) ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    return to;
}

void *memmove(void *to, const void *from, size_t size) {
    if ((uintptr_t)to <= (uintptr_t)from) {
        for (size_t i = 0; i < size; i++) ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    } else {
        while (size--) ((uint8_t *)to)[size] = ((const uint8_t *)from)[size];
    }
    return to;
}

void *memset(void *to, int value, size_t size) {
    for (size_t i = 0; i < size; i++) ((uint8_t *)to)[i] = (uint8_t)value;
    return to;
}

int memcmp(const void *left, const void *right, size_t size) {
    for (size_t i = 0; i < size; i++) {
        int difference = ((const uint8_t *)left)[i] - ((const uint8_t *)right)[i];
        if (difference) return difference;
    }
    return 0;
}

#ifdef _WIN32
/* Every object file that uses floats refers to this. */
const int _fltused = 1;

/* Windows grows a stack one page at a time, so a function with a larger frame first calls this to
 * touch each page of it in turn. The size is in rax, or in x15 as a count of 16 bytes. */
__attribute__((naked)) void __chkstk(void) {
#ifdef __x86_64__
    __asm__("   mov %rsp, %r10\n"
            "   mov %rax, %r11\n"
            "1: sub $4096, %r10\n"
            "   test %al, (%r10)\n"
            "   sub $4096, %r11\n"
            "   jg 1b\n"
            "   ret");
#else
    __asm__("   mov x16, sp\n"
            "   lsl x17, x15, #4\n"
            "1: sub x16, x16, #4096\n"
            "   ldr xzr, [x16]\n"
            "   subs x17, x17, #4096\n"
            "   b.gt 1b\n"
            "   ret");
#endif
}
#endif
