"""Spends its time in one function until it is killed."""


def square(value: int) -> int:
    for _ in range(100000):
        value = (value * value + 1) & 0xFFFF
    return value


def main() -> None:
    print("ready", flush=True)
    while True:
        square(3)


main()
