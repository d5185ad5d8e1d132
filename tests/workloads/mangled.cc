// `mangled MILLISECONDS` spends that much CPU time in functions with C++ and Rust names.
#include <cstdlib>
#include <ctime>

#define SPIN() for (volatile long count = 0; count < 500000; count = count + 1)

namespace shop
{
template <typename Item> struct Basket {
	__attribute__((noipa)) void total(Item)
	{
		SPIN();
	}
};
} // namespace shop

void rust_legacy() __asm__("_ZN5store4cart8checkout17h0123456789abcdefE");
void rust_v0() __asm__("_RNvNtCs1234_5store5stock7reserve");

__attribute__((noipa)) void rust_legacy()
{
	SPIN();
}

__attribute__((noipa)) void rust_v0()
{
	SPIN();
}

int main(int argc, char **argv)
{
	const clock_t end = (argc > 1 ? atol(argv[1]) : 0) * (CLOCKS_PER_SEC / 1000);

	while (clock() < end) {
		shop::Basket<int>().total(1);
		rust_legacy();
		rust_v0();
	}
}
