/* Linked into the coverage build with --wrap=_exit. A test ends by _exit, which would lose its
 * counts. */
void __gcov_dump(void);
_Noreturn void __real__exit(int status);
_Noreturn void __wrap__exit(int status);

void __wrap__exit(int status)
{
    __gcov_dump();
    __real__exit(status);
}
