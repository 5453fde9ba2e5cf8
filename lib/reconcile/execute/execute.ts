import { ReleaseError } from '../../failures/failure.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import { withSuspectWebhooks } from '../../kube/hung-webhooks.ts';
import { namespaces } from '../../kube/types.ts';
import { referenceId } from '../../records/published.ts';
import { type Command, type Executors, type Outcome, stepOf } from '../../release/commands.ts';
import { type Pass, releaseInHand } from '../../release/observation.ts';
import { faultOf } from '../../rollout/fault.ts';
import { objectsThatMayClear } from '../wake-on.ts';
import type { Worker } from '../worker.ts';
import { claimExecutors } from './claims.ts';
import { draftExecutors } from './draft.ts';
import { historyExecutors } from './history.ts';
import { objectExecutors } from './objects.ts';
import { recordExecutors } from './record.ts';
import { resourceExecutors } from './resource.ts';

const executors: Executors<Worker> = {
  ...recordExecutors,
  ...resourceExecutors,
  ...claimExecutors,
  ...historyExecutors,
  ...draftExecutors,
  ...objectExecutors,
};

type Executor = (worker: Worker, command: Command, pass: Pass) => unknown;

/** Carries out one command. It makes no choice, and throws only if the lock is lost. */
export async function execute(worker: Worker, command: Command, pass: Pass): Promise<Outcome> {
  const { lock, signal, pace } = worker;
  const executor = (executors as Partial<Record<Command['do'], unknown>>)[command.do] as Executor | undefined;
  if (!executor) return { result: undefined };
  // The signal may have fired by the end of a pass, and what was done must still be told.
  const isEnding = pass.observed.ending !== undefined;
  lock.step = stepOf(command, pass) ?? lock.step;
  try {
    if (!isEnding) signal.throwIfAborted();
    return { result: await pace(command.do, () => executor(worker, command, pass)) };
  } catch (thrown) {
    lock.assertHeld();
    if (signal.aborted && !isEnding) {
      const isDeadline = signal.reason instanceof DOMException && signal.reason.name === 'TimeoutError';
      return { interruptedBy: isDeadline ? 'deadline' : 'shutdown' };
    }
    const error = await withSuspectWebhooks(worker.kube, await unlessServedByNow(worker, asReleaseError(thrown)));
    if (error.kind === 'Crash') logBug(worker, error);
    else if (isEnding)
      worker.log.error(`cannot ${command.do.replaceAll('-', ' ')}`, { error: worker.secrets.mask(error.message) });
    else if (command.do !== 'check-health') wakeOnMend(worker, error, pass);
    return { fault: faultOf(error, lock.step, worker.secrets) };
  }
}

export function logBug({ log, secrets }: Worker, { stack = '' }: Error): void {
  log.error('a fault in helmq itself', { stack: secrets.mask(stack) });
}

/** A kind whose CRD came just before the pass may be listed only now, and no further event will tell of it. */
async function unlessServedByNow({ kube }: Worker, error: ReleaseError): Promise<ReleaseError> {
  const { kind, object, message } = error;
  if (kind !== 'Blocked' || object?.name !== '') return error;
  kube.forgetDiscovery();
  const type = await kube.typeOf(object.apiVersion, object.kind).catch(() => undefined);
  return type ? new ReleaseError('Transient', message) : error;
}

/** Has the watcher wake the release when something changes that may clear the failure. */
function wakeOnMend(worker: Worker, error: ReleaseError, pass: Pass): void {
  const { references, materials, lock, startVersion } = worker;
  if (error.kind === 'Blocked' && error.object?.kind === 'Namespace') {
    references[referenceId({ type: namespaces, name: error.object.name })] = null;
  }
  // A rollout is tried again briskly, or follows the resource's own retries.
  if (pass.state.rollout && !pass.observed.draft && error.kind !== 'Blocked') return;
  const { namespace, storageNamespace } = releaseInHand(pass).target;
  const step = error.step ?? lock.step;
  const circumstances = {
    step,
    namespace: step === 'store' ? storageNamespace : namespace,
    mayLookUp: materials.chart?.mayLookUp ?? false,
  };
  for (const address of objectsThatMayClear(error, circumstances)) references[referenceId(address)] ??= startVersion;
}
