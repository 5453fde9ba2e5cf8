import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

/** Looking costs the API server as much as helmq's work does, so the looks grow further apart. */
const backOff = (looks: number) => sleep(Math.min(60 * 1.6 ** looks, 500));

/** Repeats `check` until it neither throws nor gives a falsy result other than `undefined`. */
export async function eventually<T>(
  check: () => Promise<T> | T,
  timeoutMs = Number(process.env.HELMQ_TEST_TIMEOUT ?? 120_000),
  pause: (looks: number) => Promise<unknown> = backOff,
): Promise<T> {
  for (let looks = 0, deadline = Date.now() + timeoutMs; ; await pause(looks++)) {
    try {
      const result = await check();
      assert.ok(result === undefined || result, `still false: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
