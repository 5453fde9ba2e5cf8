import { readFile } from 'node:fs/promises';

const lookEveryMs = 20;

/**
 * Calls `onPassed` if a process comes to hold more than `limitMib` of data, and returns a function that ends the watch.
 * `ulimit -d` is not enough: Linux lets Go fill address space that it has reserved, however large, and refuses only
 * what it asks for next.
 */
export function watchMemory(pid: number, limitMib: number, onPassed: () => void): () => void {
  const look = async (): Promise<void> => {
    // The file is gone once the process has ended.
    const status = await readFile(`/proc/${pid}/status`, 'utf8').catch(() => '');
    const dataKib = Number(/^VmData:\s*(\d+) kB/m.exec(status)?.[1]);
    if (dataKib > limitMib * 1024) onPassed();
  };
  const timer = setInterval(() => void look(), lookEveryMs);
  return () => clearInterval(timer);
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
