#include "relay.h"

int main(void)
{
    return relay();
}
