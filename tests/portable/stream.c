#include "support.h"

#include <string.h>

#define RING 8

struct scene {
    weft_stream_t stream;
    weft_deadline_t deadline;
    size_t size; /* of the next read */
    const char *text;
    char ring[RING];
    char got[24];
};

static void set_up(struct scene *scene, size_t trigger)
{
    *scene = (struct scene){.deadline = WEFT_FOREVER, .size = sizeof scene->got - 1};
    CHECK_OK(weft_stream_init(&scene->stream, scene->ring, RING, trigger));
}

static int read_text(void *arg)
{
    struct scene *scene = arg;
    memset(scene->got, 0, sizeof scene->got);
    return weft_stream_read(&scene->stream, scene->got, scene->size, scene->deadline);
}

static int write_text(void *arg)
{
    struct scene *scene = arg;
    return weft_stream_write(&scene->stream, scene->text, strlen(scene->text), scene->deadline);
}

static int put(struct scene *scene, const char *text)
{
    return weft_stream_write(&scene->stream, text, strlen(text), WEFT_NO_WAIT);
}

static int put_x(void *scene)
{
    return put(scene, "x");
}

static bool takes(struct scene *scene, const char *text)
{
    char got[RING];
    size_t size = strlen(text);
    return weft_stream_read(&scene->stream, got, size, WEFT_NO_WAIT) == (int)size &&
           memcmp(got, text, size) == 0;
}

#define CHECK_GOT(scene, text) CHECK(strcmp((scene).got, text) == 0)

TEST(stream_wakes_its_reader_at_the_trigger_level)
{
    struct scene scene;
    set_up(&scene, 3);
    weft_fiber_t reader = park_call(read_text, &scene, 0, 0);
    for (int i = 0; i < 4; i++) {
        CHECK_STATE(reader, i < 3 ? WEFT_WAITING : WEFT_READY);
        CHECK_EQ(call_in_interrupt(put_x, &scene), 1);
    }
    CHECK_EQ(test_join(reader), 4);

    scene.size = 2; /* less than the level */
    reader = park_call(read_text, &scene, 0, 0);
    CHECK_EQ(put(&scene, "ab"), 2);
    CHECK_EQ(test_join(reader), 2);
    CHECK_GOT(scene, "ab");

    reader = park_call(read_text, &scene, 0, 0);
    CHECK_EQ(put(&scene, "c"), 1);
    CHECK_STATE(reader, WEFT_WAITING);
    CHECK_OK(weft_stream_set_trigger(&scene.stream, 1));
    CHECK_EQ(test_join(reader), 1);
}

TEST(stream_moves_what_it_can_at_the_deadline)
{
    struct scene scene;
    set_up(&scene, RING);
    scene.deadline = weft_after(SHORT_US);
    CHECK_EQ(read_text(&scene), -ETIMEDOUT);
    CHECK_EQ(put(&scene, "ab"), 2);
    uint64_t start = weft_now();
    scene.deadline = weft_after(SHORT_US);
    CHECK_EQ(read_text(&scene), 2);
    CHECK(weft_now() - start >= SHORT_US);
    CHECK_GOT(scene, "ab");

    scene.text = "0123456789";
    scene.deadline = weft_after(SHORT_US);
    CHECK_EQ(write_text(&scene), RING);
    CHECK_EQ(write_text(&scene), -ETIMEDOUT);
    CHECK(takes(&scene, "01234567"));
}

TEST(stream_wakes_its_writer_past_half_the_ring_or_below_the_trigger_level)
{
    struct scene scene;
    set_up(&scene, 1);
    scene.text = "abcdefghijklmnopq";
    weft_fiber_t writer = park_call(write_text, &scene, 0, 0);
    CHECK(takes(&scene, "abcd"));
    CHECK_STATE(writer, WEFT_WAITING);
    CHECK(takes(&scene, "e"));
    CHECK_STATE(writer, WEFT_READY);
    run_until_blocked(writer);
    CHECK_OK(weft_stream_set_trigger(&scene.stream, RING));
    CHECK(takes(&scene, "f"));
    CHECK_STATE(writer, WEFT_READY);
    CHECK_EQ(read_text(&scene), RING);
    CHECK_GOT(scene, "ghijklmn");
    CHECK_EQ(test_join(writer), 17);
    CHECK(takes(&scene, "opq"));
}

static int write_and_clear(void *scene)
{
    CHECK_EQ(write_text(scene), RING);
    return weft_interrupt_clear();
}

TEST(stream_loses_neither_bytes_nor_an_interrupt)
{
    struct scene scene;
    set_up(&scene, 4);
    CHECK_EQ(put(&scene, "ab"), 2);
    weft_fiber_t reader = park_call(read_text, &scene, 0, 0);
    CHECK_OK(weft_interrupt(reader, ETIMEDOUT)); /* which is no deadline */
    CHECK_EQ(test_join(reader), -ETIMEDOUT);
    CHECK(takes(&scene, "ab"));

    scene.text = "0123456789";
    weft_fiber_t writer = park_call(write_and_clear, &scene, 0, 0);
    CHECK_OK(weft_interrupt(writer, EINTR));
    CHECK_EQ(test_join(writer), EINTR);
    writer = park_call(write_text, &scene, 0, 0);
    CHECK_OK(weft_shutdown(writer, true));
    CHECK_EQ(test_join(writer), -ECANCELED);
    CHECK(takes(&scene, "01234567"));
}

TEST(stream_is_drained_after_a_close)
{
    struct scene scene;
    set_up(&scene, 4);
    weft_fiber_t reader = park_call(read_text, &scene, 0, 0);
    CHECK_EQ(put(&scene, "ab"), 2);
    void *span;
    CHECK_EQ(weft_stream_reserve(&scene.stream, &span, WEFT_NO_WAIT), RING - 2);
    weft_stream_close(&scene.stream);
    CHECK_EQ(weft_stream_commit(&scene.stream, 1), -EPIPE);
    CHECK_EQ(put(&scene, "c"), -EPIPE);
    CHECK_EQ(weft_stream_advance(&scene.stream, 1, 0), -EPIPE);
    CHECK_EQ(test_join(reader), 2);
    CHECK_EQ(read_text(&scene), -EPIPE);

    set_up(&scene, 4);
    scene.text = "0123456789";
    weft_fiber_t writer = park_call(write_text, &scene, 0, 0);
    weft_stream_close(&scene.stream);
    weft_stream_close(&scene.stream);
    CHECK_EQ(test_join(writer), RING);
    CHECK_EQ(read_text(&scene), RING);
}

TEST(stream_end_serves_one_caller_at_a_time)
{
    struct scene scene;
    set_up(&scene, 4);
    const void *full;
    void *empty;
    weft_fiber_t reader = park_call(read_text, &scene, 0, 0);
    CHECK_EQ(weft_stream_peek(&scene.stream, &full, WEFT_NO_WAIT), -EBUSY);
    CHECK(full == NULL);
    CHECK_EQ(weft_stream_consume(&scene.stream, 0), -EINVAL);
    CHECK_EQ(weft_stream_reserve(&scene.stream, &empty, WEFT_NO_WAIT), RING);
    CHECK_EQ(call_in_interrupt(put_x, &scene), -EBUSY);
    CHECK_EQ(weft_stream_advance(&scene.stream, 1, 0), -EBUSY);
    memcpy(empty, "abcd", sizeof "abcd");
    CHECK_EQ(weft_stream_commit(&scene.stream, RING + 1), -EINVAL);
    CHECK_OK(weft_stream_commit(&scene.stream, 4));
    CHECK_EQ(weft_stream_commit(&scene.stream, 0), -EINVAL);
    CHECK_EQ(test_join(reader), 4);
    CHECK_GOT(scene, "abcd");
}

TEST(stream_reports_an_overrun_before_the_device_can_spoil_a_span)
{
    struct scene scene;
    set_up(&scene, 1);
    const void *span;
    memcpy(scene.ring, "abcdefgh", RING);
    CHECK_OK(weft_stream_advance(&scene.stream, 4, 4));
    CHECK_EQ(weft_stream_peek(&scene.stream, &span, WEFT_FOREVER), 4);
    CHECK_EQ(weft_stream_advance(&scene.stream, 4, 4), -EOVERFLOW);
    CHECK_EQ(weft_stream_consume(&scene.stream, 4), -EOVERFLOW);
    CHECK(takes(&scene, "efgh"));

    /* It wakes a reader whose level is out of reach. */
    CHECK_OK(weft_stream_set_trigger(&scene.stream, RING));
    weft_fiber_t reader = park_call(read_text, &scene, 0, 0);
    CHECK_EQ(weft_stream_advance(&scene.stream, 2 * RING + 1, 5), -EOVERFLOW);
    CHECK_EQ(test_join(reader), -EOVERFLOW);
    CHECK(takes(&scene, "g"));

    /* A device that runs on after a close. */
    weft_stream_close(&scene.stream);
    CHECK_EQ(weft_stream_advance(&scene.stream, 2, 4), -EPIPE);
    CHECK(takes(&scene, "h"));
    CHECK_EQ(weft_stream_advance(&scene.stream, 2, 4), -EPIPE);
    CHECK_EQ(read_text(&scene), -EOVERFLOW);
    CHECK_EQ(read_text(&scene), -EPIPE);
}

static int select_with(weft_case_t choice)
{
    weft_sem_t never = WEFT_SEM_INIT(0);
    weft_case_t cases[2];
    cases[0] = weft_case_take(&never);
    cases[1] = choice;
    CHECK_EQ(weft_select(cases, 2, WEFT_FOREVER), 1);
    return cases[1].result;
}

static int select_readable(void *stream)
{
    return select_with(weft_case_stream_readable(stream));
}

static int select_writable(void *stream)
{
    return select_with(weft_case_stream_writable(stream));
}

TEST(stream_is_a_case_of_select)
{
    struct scene scene;
    set_up(&scene, 3);
    scene.size = 1;
    weft_fiber_t reader = park_call(read_text, &scene, 0, 0);
    weft_fiber_t selector = park_call(select_readable, &scene.stream, 0, 1);
    CHECK_EQ(put(&scene, "a"), 1); /* enough for the reader, which is second in the queue */
    CHECK_EQ(test_join(reader), 1);
    CHECK_EQ(put(&scene, "bc"), 2);
    CHECK_STATE(selector, WEFT_WAITING);
    CHECK_EQ(put(&scene, "defghi"), 6);
    CHECK_OK(test_join(selector));

    selector = park_call(select_writable, &scene.stream, 0, 0);
    CHECK(takes(&scene, "b"));
    CHECK_OK(test_join(selector));
    weft_stream_close(&scene.stream);
    CHECK_EQ(call_in_fiber(select_writable, &scene.stream), -EPIPE);
    CHECK_OK(call_in_fiber(select_readable, &scene.stream));
    CHECK(takes(&scene, "cdefghi"));
    CHECK_EQ(call_in_fiber(select_readable, &scene.stream), -EPIPE);
}

static int read_and_free(void *arg)
{
    struct scene *scene = arg;
    int result = read_text(scene);
    poison(&scene->stream, sizeof scene->stream);
    return result;
}

TEST(stream_may_be_freed_by_its_last_reader)
{
    struct scene scene;
    set_up(&scene, 1);
    weft_fiber_t reader = park_call(read_and_free, &scene, 0, WEFT_PRIORITY_MAX);
    CHECK_EQ(call_in_interrupt(put_x, &scene), 1);
    CHECK_EQ(test_join(reader), 1);
    CHECK(is_poisoned(&scene.stream, sizeof scene.stream));
}

TEST(stream_refuses_bad_arguments_and_places)
{
    struct scene scene;
    set_up(&scene, 1);
    weft_stream_t *stream = &scene.stream;
    CHECK_EQ(weft_stream_init(stream, NULL, RING, 1), -EINVAL);
    CHECK_EQ(weft_stream_init(stream, scene.ring, RING, 0), -EINVAL);
    CHECK_EQ(weft_stream_init(stream, scene.ring, RING, RING + 1), -EINVAL);
    CHECK_EQ(weft_stream_init(stream, scene.ring, SIZE_MAX, 1), -EINVAL);
    CHECK_EQ(weft_stream_set_trigger(stream, RING + 1), -EINVAL);
    CHECK_EQ(weft_stream_write(stream, NULL, 1, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_stream_write(stream, "", SIZE_MAX, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_stream_read(NULL, scene.got, 1, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_stream_reserve(stream, NULL, WEFT_NO_WAIT), -EINVAL);
    CHECK_EQ(weft_stream_advance(stream, 1, RING), -EINVAL);
    CHECK_EQ(weft_stream_read(stream, NULL, 0, WEFT_FOREVER), 0);
    if (WEFT_CHECKS) {
        CHECK_EQ(call_in_interrupt(read_text, &scene), -EPERM);
        scene.text = "0123456789";
        weft_critical_t earlier = weft_critical_enter();
        CHECK_EQ(read_text(&scene), -EPERM);
        CHECK_EQ(write_text(&scene), RING);
        weft_critical_leave(earlier);
        CHECK_OK(weft_interrupt_pending());
    }
}
