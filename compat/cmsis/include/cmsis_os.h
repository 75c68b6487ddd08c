/* The header that STM32Cube's generated code includes. It has no call of CMSIS-RTOS version 1. */
#ifndef CMSIS_OS_H_
#define CMSIS_OS_H_

#include <cmsis_os2.h>

#define osCMSIS 0x20001U

/* Cube gives a static object's control block one of these types. Each fits Weft's. */
typedef struct {
    void *words_[24];
} StaticTask_t;
typedef struct {
    void *words_[14];
} StaticQueue_t;
typedef struct {
    void *words_[10];
} StaticSemaphore_t;
typedef union {
    void *words_[12];
    uint64_t alignment_;
} StaticTimer_t;
typedef struct {
    void *words_[5];
} StaticEventGroup_t;

#endif
