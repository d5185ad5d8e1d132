// Spends its time in one function until it is killed. It prints a line once that is compiled.
function square(value) {
	for (let count = 0; count < 100000; count++)
		value = (Math.imul(value, value) + 1) | 0;
	return value;
}

for (let round = 0; ; round++) {
	globalThis.kept = square(round);
	if (round === 2000)
		require("fs").writeSync(1, "ready\n");
}
