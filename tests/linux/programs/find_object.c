/* musl-gcc links the unwinder that was built for glibc, which finds its tables with this call. */
#include <link.h>
#include <stddef.h>
#include <stdint.h>

struct found_object {
    uint64_t flags;
    void *start;
    void *end;
    void *link_map;
    void *eh_frame;
};

struct search {
    uintptr_t pc;
    struct found_object *result;
};

static int look_in(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    const struct search *search = context;
    int has_pc = 0;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        has_pc |= segment->p_type == PT_LOAD && search->pc - start < segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME) {
            search->result->eh_frame = (void *)start;
        }
    }
    search->result->eh_frame = has_pc ? search->result->eh_frame : NULL;
    return has_pc;
}

int find_object(void *pc, struct found_object *result) __asm__("_dl_find_object");
int find_object(void *pc, struct found_object *result)
{
    *result = (struct found_object){0};
    return dl_iterate_phdr(look_in, &(struct search){(uintptr_t)pc, result}) != 0 ? 0 : -1;
}
