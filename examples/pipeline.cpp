// One fiber sends squares down a channel, and another returns their sum.
#include <cstdio>
#include <weft.hpp>

namespace
{

WEFT_STACK_POOL(stacks, 3, 2048);
constexpr weft::options pooled = weft::options().pool(stacks);

int sum_of_squares(int last)
{
    weft::channel<int, 4> squares;
    auto adder = weft::spawn(pooled, [&squares] {
        int sum = 0;
        for (int square = 0; squares.recv(square) == 0;) {
            sum += square;
        }
        return sum;
    });
    const auto sender = weft::spawn(pooled, [&squares, last] {
        for (int n = 1; n <= last && squares.send(n * n) == 0;) {
            n++;
        }
        squares.close();
    });
    return adder && sender ? adder.join() : -1;
}

} // namespace

int main()
{
    int sum = -1;
    const int error = weft::run(pooled, [&sum] { sum = sum_of_squares(10); });
    std::printf("sum of squares: %d\n", sum);
    return error != 0 || sum < 0 ? 1 : 0;
}
