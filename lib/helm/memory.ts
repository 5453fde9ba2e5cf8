import { readFileSync } from 'node:fs';

const lookEveryMs = 20;

/**
 * Calls `onPassed` if a process comes to hold more than `limitMib` of data, and returns a function that ends the watch.
 * `ulimit -d` is not enough: Linux lets Go fill address space that it has reserved, however large, and refuses only
 * what it asks for next.
 */
export function watchMemory(pid: number, limitMib: number, onPassed: () => void): () => void {
  const timer = setInterval(() => dataKibOf(pid) > limitMib * 1024 && onPassed(), lookEveryMs);
  return () => clearInterval(timer);
}

/** The kernel answers from memory, so the thread pool would cost more than the read. */
function dataKibOf(pid: number): number {
  try {
    return Number(/^VmData:\s*(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  } catch {
    // The file is gone once the process has ended.
    return 0;
  }
}

/**
 * The Go runtime exits with 2, where a program's own errors exit with 1. Its collector answers refused memory with a
 * bare SIGSEGV, where a program's own nil pointer is a panic.
 */
export function ranOutOfMemory(code: number | null, stderr: string): boolean {
  return (
    code !== 1 && /out of memory|cannot allocate memory|stack overflow|pthread_create failed|^SIGSEGV: /m.test(stderr)
  );
}
