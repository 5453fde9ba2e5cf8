import { readFileSync } from 'node:fs';

const lookEveryMs = 20;

export interface MemoryUse {
  /** What `ulimit -d` counts. */
  dataMib: number;
  residentMib: number;
}

/**
 * Reports a process's memory again and again, and returns a function that ends the watch.
 * `ulimit -d` is not enough: Linux lets Go fill address space that it has reserved, however large, and refuses only
 * what it asks for next.
 */
export function watchMemory(pid: number, onLook: (use: MemoryUse) => void): () => void {
  const timer = setInterval(() => {
    const status = statusOf(pid);
    const mibOf = (field: RegExp): number => Number(field.exec(status)?.[1] ?? 0) / 1024;
    onLook({ dataMib: mibOf(/^VmData:\s*(\d+) kB/m), residentMib: mibOf(/^VmRSS:\s*(\d+) kB/m) });
  }, lookEveryMs);
  return () => clearInterval(timer);
}

/** The kernel answers from memory, so the thread pool would cost more than the read. */
function statusOf(pid: number): string {
  try {
    return readFileSync(`/proc/${pid}/status`, 'utf8');
  } catch {
    // The file is gone once the process has ended.
    return '';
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
