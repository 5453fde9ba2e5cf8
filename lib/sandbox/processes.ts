import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { extname, join } from 'node:path';

export interface Processes {
  directory: string;
  /** Aborts, with the reason, when a program ends or cannot be started. */
  failed: AbortSignal;
  start(program: string, args: string[]): number;
  endOfLog(program: string): string;
  stop(): Promise<void>;
}

const reaperPath = join(import.meta.dirname, `reaper${extname(import.meta.filename)}`);

// Nothing else is inherited: etcd takes settings from ETCD_* variables, and all three programs would follow a proxy.
const tuning = { GOGC: '400', GOMEMLIMIT: '1GiB', ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }) };

/** A temporary folder and the programs that run in it. None of them outlasts this process. */
export function superviseProcesses(variables: Record<string, string> = {}): Processes {
  const directory = mkdtempSync(join(tmpdir(), 'helmq-sandbox-'));
  const failure = new AbortController();
  const running = new Set<ChildProcess>();
  // Detached, so that Ctrl-C reaches only the caller, which may still need the cluster while it shuts down.
  const reaper = spawn(process.execPath, [reaperPath, directory], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const reaperEnded = ended(reaper);
  reaper.stdin.on('error', (error) => failure.abort(error));
  const tellReaper = (): boolean => reaper.stdin.write(`${JSON.stringify([...running].map(({ pid }) => pid))}\n`);

  const logPath = (program: string): string => join(directory, `${program}.log`);
  const endOfLog = (program: string): string =>
    readFileSync(logPath(program), 'utf8').trim().split('\n').slice(-15).join('\n');

  function start(program: string, args: string[]): number {
    const log = openSync(logPath(program), 'w');
    const env = { PATH: process.env.PATH, ...tuning, ...variables };
    const child = spawn(program, args, { cwd: directory, env, detached: true, stdio: ['ignore', log, log] });
    closeSync(log);
    child.on('error', (error) => failure.abort(new Error(`cannot start ${program}: ${error.message}`)));
    if (child.pid === undefined) throw new Error(`cannot start ${program}: it is not on PATH, or not executable`);
    running.add(child);
    tellReaper();
    child.on('exit', (code, signal) => {
      running.delete(child);
      tellReaper();
      if (failure.signal.aborted) return;
      failure.abort(new Error(`${program} ended with ${signal ?? `code ${code}`}:\n${endOfLog(program)}`));
    });
    return child.pid;
  }

  async function stop(): Promise<void> {
    failure.abort(new Error('the sandbox was stopped'));
    const ends = [...running].map(ended);
    for (const child of running) child.kill('SIGKILL');
    await Promise.all(ends);
    await rm(directory, { recursive: true, force: true });
    reaper.kill('SIGKILL');
    await reaperEnded;
  }

  return { directory, failed: failure.signal, start, endOfLog, stop };
}

function ended(child: ChildProcess): Promise<unknown> {
  return new Promise((resolve) => child.once('close', resolve));
}
