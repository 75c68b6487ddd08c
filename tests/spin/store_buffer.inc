/* The memory of x86-64. A store waits in its core's buffer for any length of time, so a later load
 * can pass it. A locked instruction or a fence waits until that buffer is empty.
 *
 * The model defines CORES and WORDS, and each of its processes has its core's number in `me`. */

#define DEPTH 12

typedef View {
    byte waiting[WORDS];
    byte newest[WORDS]
};

byte memory[WORDS];
View view[CORES];
chan buffer[CORES] = [DEPTH] of { byte, byte };

#define LOAD(word) (view[me].waiting[word] > 0 -> view[me].newest[word] : memory[word])
#define DRAINED(core) (len(buffer[core]) == 0)

inline store(word, value)
{
    d_step {
        assert(len(buffer[me]) < DEPTH); /* so the depth hides no behaviour */
        view[me].newest[word] = value;
        view[me].waiting[word]++;
        buffer[me]!word, view[me].newest[word]
    }
}

inline exchange(word, value, old)
{
    d_step { DRAINED(me) -> old = memory[word]; memory[word] = value }
}

inline fence()
{
    DRAINED(me)
}

active [CORES] proctype drain()
{
    byte word, value;
end:
    do
    :: d_step {
           buffer[_pid]?word, value;
           memory[word] = value;
           view[_pid].waiting[word]--;
           view[_pid].newest[word] = (view[_pid].waiting[word] > 0 -> view[_pid].newest[word] : 0);
           word = 0;
           value = 0
       }
    od
}
