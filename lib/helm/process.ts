import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { ReleaseError } from '../failures/failure.ts';
import { formatDuration } from '../util/duration.ts';
import type { Settings } from '../settings/settings.ts';
import { ranOutOfMemory, watchMemory } from './memory.ts';

export interface ProcessOptions {
  cwd: string;
  /** All that the program gets besides PATH, so that no AWS credential reaches it. */
  env?: Record<string, string>;
  settings: Settings;
  signal: AbortSignal;
}

export class ProgramFailed extends Error {
  readonly stderr: string;

  constructor(program: string, stderr: string) {
    super(`${program} failed`);
    this.stderr = stderr;
  }
}

const mib = 1024 * 1024;
const maxErrorBytes = 256 * 1024;
const notFound = 127;

// The shell only sets limits: the program and its arguments pass through "$@" unparsed. A data limit is the one
// memory cap that Go starts under, and the CPU limit ends a runaway whose worker was killed.
const underLimits = 'ulimit -d "$1" 2>/dev/null; ulimit -t "$2"; ulimit -c 0; shift 2; exec "$@"';

/** Runs a Go program on untrusted input within the render limits, and resolves with its output once it has ended. */
export async function runLimited(program: string, args: string[], options: ProcessOptions): Promise<string> {
  const { renderTimeout, renderMemoryMib, maxRenderOutputMib } = options.settings;
  options.signal.throwIfAborted();
  const limits = [renderMemoryMib * 1024, Math.ceil(renderTimeout / 1000) + 5].map(String);
  const child = spawn('/bin/sh', ['-c', underLimits, 'sh', ...limits, program, ...args], {
    cwd: options.cwd,
    stdio: ['ignore', 'pipe', 'pipe'],
    env: {
      PATH: process.env.PATH,
      // A short run is cheapest with one thread, and no collection until memory gets tight.
      GOGC: 'off',
      GOMAXPROCS: '1',
      GOMEMLIMIT: `${Math.ceil(renderMemoryMib * 0.4)}MiB`,
      ...options.env,
    },
  });

  let passedLimit: string | undefined;
  // Helm catches SIGTERM and renders on.
  const kill = (): void => void child.kill('SIGKILL');
  const stopAt = (limit: string): void => {
    passedLimit ??= limit;
    kill();
  };
  const timer = setTimeout(stopAt, renderTimeout, `time limit of ${formatDuration(renderTimeout)} (--render-timeout)`);
  const memoryLimit = `memory limit of ${renderMemoryMib} MiB (--render-memory-mib)`;
  const stopWatching = child.pid ? watchMemory(child.pid, renderMemoryMib, () => stopAt(memoryLimit)) : undefined;
  options.signal.addEventListener('abort', kill);

  const output: Buffer[] = [];
  let outputBytes = 0;
  child.stdout.on('data', (chunk: Buffer) => {
    outputBytes += chunk.length;
    if (outputBytes <= maxRenderOutputMib * mib) output.push(chunk);
    else stopAt(`output limit of ${maxRenderOutputMib} MiB (--max-render-output-mib)`);
  });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
    if (stderr.length <= maxErrorBytes) stderr += chunk;
  });

  try {
    const [code, signal] = (await once(child, 'close')) as [number | null, string | null];
    options.signal.throwIfAborted();
    if (code === 0 && !passedLimit) return Buffer.concat(output).toString();
    if (ranOutOfMemory(code, stderr)) passedLimit ??= memoryLimit;
    if (passedLimit) {
      throw new ReleaseError('Permanent', `rendering the chart passed the ${passedLimit}`, { trait: 'costly' });
    }
    if (code === notFound) throw new ReleaseError('Transient', `${program} is not on helmq's PATH`);
    if (signal) throw new ReleaseError('Transient', `${program} was ended by ${signal}`);
    throw new ProgramFailed(program, bounded(stderr));
  } finally {
    clearTimeout(timer);
    stopWatching?.();
    options.signal.removeEventListener('abort', kill);
  }
}

/** Masking knows the start of a secret by the dots after it, as long as it does not end in half an escape. */
function bounded(stderr: string): string {
  if (stderr.length <= maxErrorBytes) return stderr;
  return `${stderr.slice(0, maxErrorBytes).replace(/\\\w{0,8}$/, '')}...`;
}
