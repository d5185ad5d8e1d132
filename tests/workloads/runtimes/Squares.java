/** Spends its time in one method until it is killed. It prints a line once that is compiled. */
public class Squares {
	static long kept;

	static long square(long value) {
		for (int count = 0; count < 100000; count++)
			value = value * value + 1;
		return value;
	}

	public static void main(String[] arguments) {
		for (long round = 0;; round++) {
			kept += square(round);
			if (round == 5000)
				System.out.println("ready");
		}
	}
}
