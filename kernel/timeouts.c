#include "timeouts.h"

#include "wait.h"

static struct weft_timeout *meld(struct weft_timeout *a, struct weft_timeout *b)
{
    struct weft_timeout *root = weft_timeout_precedes(b, a) ? b : a;
    weft_timeout_push(&root->child, root == a ? b : a);
    return root;
}

/* In pairs from the front, then the pairs from the back: O(log n) amortised, with no recursion. */
struct weft_timeout *weft_timeouts_meld_all(struct weft_timeout *list)
{
    struct weft_timeout *pairs = NULL;
    do {
        struct weft_timeout *tree = list;
        struct weft_timeout *partner = tree->sibling;
        list = NULL;
        if (partner != NULL) {
            list = partner->sibling;
            tree = meld(tree, partner);
        }
        tree->sibling = pairs;
        pairs = tree;
    } while (list != NULL);

    struct weft_timeout *root = pairs;
    for (pairs = root->sibling; pairs != NULL;) {
        struct weft_timeout *tree = pairs;
        pairs = tree->sibling;
        root = meld(root, tree);
    }
    return root;
}

void weft_timeouts_add(struct weft_vcpu *vcpu, struct weft_timeout *timeout)
{
    struct weft_timeout *root = vcpu->timeouts;
    weft_timeout_prepare(vcpu, timeout);
    root = root != NULL ? meld(root, timeout) : timeout;
    root->sibling = NULL;
    root->link = &vcpu->timeouts;
    vcpu->timeouts = root;
    /* An alarm for an earlier deadline that has gone is left alone: it costs one idle look. */
    if (timeout->deadline < vcpu->armed) {
        vcpu->armed = timeout->deadline;
        weft_port_alarm(vcpu, timeout->deadline);
    }
}

void weft_timeouts_remove(struct weft_timeout *timeout)
{
    weft_timeouts_remove_quickly(timeout);
    timeout->link = NULL;
}

void weft_timeouts_expire(struct weft_vcpu *vcpu)
{
    /* Read once, so that a timer which re-arms itself cannot keep this loop going. */
    uint64_t now = weft_now();
    uint64_t next;
    while ((next = weft_timeouts_next(vcpu)) <= now) {
        struct weft_timeout *timeout = vcpu->timeouts;
        weft_timeouts_remove(timeout);
        if (timeout->fiber != NULL) {
            weft_wait_cancel(timeout->fiber, WEFT_EXPIRED);
        } else {
            weft_timer_expire(vcpu, timeout);
        }
    }
    vcpu->armed = next;
    weft_port_alarm(vcpu, next);
}
