#ifndef PLUGIN_H
#define PLUGIN_H

/* Each returns 0 if all went well. */
struct plugin {
    int (*run)(
        int (*inside)(void));  /* a vCPU, whose first fiber calls `inside` unless it is NULL */
    int (*offload)(void);      /* in such a fiber */
    int (*catch_signal)(void); /* SIGUSR1 */
    int (*migrate)(void);
};

extern const struct plugin plugin;

#endif
