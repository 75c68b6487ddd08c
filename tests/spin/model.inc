/* What every model shares.
 *
 * WITHOUT(number, name) marks a step that the protocol needs. run.sh checks the whole model, and
 * then leaves out each such step in turn and expects an error. A lost wake-up shows as a process
 * that is blocked for ever. */

byte omitted;
#define WITHOUT(number, name) (omitted == number)

inline choose_omission()
{
    c_code { now.omitted = getenv("OMIT") != NULL ? atoi(getenv("OMIT")) : 0; }
}

/* A lock that simply excludes. bias.pml shows that the real one does. */
inline acquire(held)
{
    atomic { !held -> held = true }
}

inline release(held)
{
    held = false
}
