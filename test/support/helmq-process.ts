import { spawn, type SpawnOptionsWithoutStdio } from 'node:child_process';
import { once } from 'node:events';
import { eventually, helmqBin } from './cluster.ts';

/** Starts a helmq command that stays up. `output` has both of its streams so far. */
export function startHelmq(args: string[], env: NodeJS.ProcessEnv = {}, program = helmqBin) {
  return startProgram(process.execPath, [program, ...args], { env: { ...process.env, ...env } });
}

export function startProgram(program: string, args: string[], options: SpawnOptionsWithoutStdio = {}) {
  const child = spawn(program, args, options);
  const started = {
    pid: child.pid!,
    output: '',
    /** Resolves with the exit code. */
    ended: once(child, 'close').then(([code]) => code),
    /** Resolves with the first group of the pattern, or else its whole match. */
    async printed(pattern: RegExp) {
      await eventually(
        () => pattern.test(started.output) || child.exitCode !== null,
        Number(process.env.HELMQ_TEST_TIMEOUT ?? 300_000),
      ).catch(() => {});
      const match = pattern.exec(started.output);
      if (!match) throw new Error(`helmq has not printed ${pattern}:\n${started.output}`);
      return match[1] ?? match[0];
    },
    stop(signal: NodeJS.Signals = 'SIGINT') {
      child.kill(signal);
      return started.ended;
    },
  };
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (started.output += text));
  return started;
}

/** Starts `helmq run`, and resolves once it is watching. */
export async function startHelmqRun(kubeconfig: string, ...flags: string[]) {
  const helmq = startHelmq(['run', '--kubeconfig', kubeconfig, ...flags]);
  await helmq.printed(/watching/);
  return helmq;
}
