import { execFile } from 'node:child_process';
import { ReleaseError } from '../failures/failure.ts';
import { formatDuration } from '../util/duration.ts';
import { toJson } from '../util/json.ts';
import type { Answer, Question } from './language.ts';

const timeLimitMs = 10_000;
const heapMib = 96;
const maxLength = 10_000;

// Few releases have an expression, so the library is loaded only for those.
const language = (): Promise<typeof import('./language.ts')> => import('./language.ts');

/** Fails, with the fields' names, unless each is a condition in CEL. With `variables`, it may use only those. */
export async function checkExpressions(byField: [string, string | undefined][], variables?: string[]): Promise<void> {
  const faults: string[] = [];
  for (const [field, expression] of byField) {
    if (expression === undefined) continue;
    const fault =
      expression.length > maxLength
        ? `it is longer than ${maxLength} characters`
        : (await language()).faultOf(expression, variables);
    if (fault) faults.push(`${field}: not a valid CEL condition: ${fault}`);
  }
  if (faults.length > 0) throw new ReleaseError('Permanent', faults.join('; '), { step: 'spec' });
}

/** An expression is a tenant's code, so it runs in a child process with limits. `field` names it in a failure. */
export async function evaluate(questions: Question[], field: string, signal?: AbortSignal): Promise<Answer[]> {
  if (questions.length === 0) return [];
  const args = [`--max-old-space-size=${heapMib}`, (await language()).program];
  const options = { env: {}, timeout: timeLimitMs, killSignal: 'SIGKILL', signal, maxBuffer: 2 ** 24 } as const;
  const { promise, resolve, reject } = Promise.withResolvers<string>();
  const child = execFile(process.execPath, args, options, (error, output, errors) => {
    if (!error) return resolve(output);
    const limit = /out of memory|invalid (table )?size/i.test(errors)
      ? `memory limit of ${heapMib} MiB`
      : error.killed && !signal?.aborted && `time limit of ${formatDuration(timeLimitMs)}`;
    const fault = `${field}: the expression passed the ${limit}`;
    reject(limit ? new ReleaseError('Permanent', fault, { trait: 'costly' }) : error);
  });
  // A child that has ended early is reported by its exit.
  child.stdin?.on('error', () => {}).end(toJson(questions));
  return JSON.parse(await promise) as Answer[];
}
