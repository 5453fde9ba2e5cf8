import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { ReleaseError } from '../failures/failure.ts';
import { formatDuration } from '../util/duration.ts';
import type { Settings } from '../settings/settings.ts';
import { type MemoryUse, ranOutOfMemory, watchMemory } from './memory.ts';
import type { MemoryBudget } from './memory-budget.ts';
import type { Log } from '../log/log.ts';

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

/** A render goes on without a limit that cannot be set, so this says so once. */
export async function warnUnlessLimitsWork(log: Log): Promise<void> {
  const child = spawn('/bin/sh', ['-c', 'ulimit -d 262144'], { stdio: 'ignore' });
  const [code] = (await once(child, 'close').catch(() => [1])) as [number];
  if (code !== 0) log.warn("cannot set a render's memory limit with ulimit -d, so only helmq's own watch enforces it");
}

// Go's data exceeds what it has resident by up to this much.
const untouchedDataMib = 96;

let budget: MemoryBudget | undefined;

/** From now on, every render of this process waits for its share of the budget. */
export function shareMemory(given: MemoryBudget | undefined): void {
  budget = given;
}

/** Runs a Go program on untrusted input within the render limits, and resolves with its output once it has ended. */
export async function runLimited(program: string, args: string[], options: ProcessOptions): Promise<string> {
  const { renderMemoryMib } = options.settings;
  const shared = budget;
  const attempt = async (wantedMib: number): Promise<string | { outgrewMib: number }> => {
    const share = await shared?.take(wantedMib, options.signal);
    const shareMib = share?.mib ?? wantedMib;
    const output = await runWithin(shareMib, program, args, options).finally(() => share?.release());
    return output ?? { outgrewMib: shareMib };
  };
  const first = await attempt(Math.min(shared?.firstShareMib ?? Infinity, renderMemoryMib));
  const last = typeof first === 'string' ? first : await attempt(renderMemoryMib);
  if (typeof last === 'string') return last;
  throw passed(`${last.outgrewMib} MiB that helmq's own memory limit of ${shared?.limitMib} MiB leaves for it`);
}

function passed(limit: string): ReleaseError {
  return new ReleaseError('Permanent', `rendering the chart passed the ${limit}`, { trait: 'costly' });
}

/** Resolves to `undefined` if the program outgrows a share that is less than a render may have. */
async function runWithin(
  shareMib: number,
  program: string,
  args: string[],
  options: ProcessOptions,
): Promise<string | undefined> {
  const { renderTimeout, renderMemoryMib, maxRenderOutputMib } = options.settings;
  options.signal.throwIfAborted();
  const isPartShare = shareMib < renderMemoryMib;
  const maxDataMib = Math.min(renderMemoryMib, shareMib + untouchedDataMib);
  const limits = [maxDataMib * 1024, Math.ceil(renderTimeout / 1000) + 5].map(String);
  const child = spawn('/bin/sh', ['-c', underLimits, 'sh', ...limits, program, ...args], {
    cwd: options.cwd,
    stdio: ['ignore', 'pipe', 'pipe'],
    env: {
      PATH: process.env.PATH,
      // A short run is cheapest with one thread, and no collection until memory gets tight.
      GOGC: 'off',
      GOMAXPROCS: '1',
      GOMEMLIMIT: `${Math.ceil(shareMib * 0.4)}MiB`,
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
  const checkMemory = ({ dataMib, residentMib }: MemoryUse): void => {
    if (dataMib > maxDataMib || (isPartShare && residentMib > shareMib)) stopAt(memoryLimit);
  };
  const stopWatching = child.pid ? watchMemory(child.pid, checkMemory) : undefined;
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
    if (passedLimit === memoryLimit && isPartShare) return undefined;
    if (passedLimit) throw passed(passedLimit);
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
