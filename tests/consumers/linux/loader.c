/* Loads the shared object that its argument names, as a plug-in host would. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_LAZY) : NULL;
    if (plugin == NULL) {
        fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "name one shared object");
        return 1;
    }
    int (*relay)(void) = (int (*)(void))dlsym(plugin, "relay");
    return relay != NULL ? relay() : 1;
}
