import { type JsonObject, valueAt } from '../util/json.ts';
import type { KubeObject } from '../release/object.ts';
import { explanationOf, findCondition, numberAt, objectsAt, textAt } from './status-fields.ts';

export interface PodTrouble {
  text: string;
  /** The status names a fault. Otherwise the Pod is merely not done or not ready. */
  isFault: boolean;
  /** The container whose log may say more; `previous` for its run before a restart. */
  log?: { container: string; previous: boolean };
}

const ordinaryWaits = ['', 'ContainerCreating', 'PodInitializing'];

function containersOf(pod: KubeObject): { label: string; status: JsonObject }[] {
  const labelled = (kind: string, field: string): { label: string; status: JsonObject }[] =>
    objectsAt(pod, 'status', field).map((status) => ({ label: `${kind} ${textAt(status, 'name')}`, status }));
  return [...labelled('init container', 'initContainerStatuses'), ...labelled('container', 'containerStatuses')];
}

export function hasRun(pod: KubeObject): boolean {
  return (
    textAt(pod, 'status', 'phase') === 'Succeeded' ||
    containersOf(pod).some(
      ({ status }) =>
        numberAt(status, 'restartCount') ||
        valueAt(status, ['state', 'running']) ||
        valueAt(status, ['state', 'terminated']) ||
        valueAt(status, ['lastState', 'terminated']),
    )
  );
}

/** What a Pod's status says about why it is not ready, or has not ended well. */
export function troubleOf(pod: KubeObject): PodTrouble {
  const containers = containersOf(pod);
  const fault = containers.map(({ label, status }) => containerFault(label, status)).find(Boolean);
  // Evicted, DeadlineExceeded and the like, which explain any exit code.
  const verdict = explanationOf(pod.status);
  if (verdict) return { text: verdict, isFault: true, log: fault?.log };
  if (fault) return fault;
  const unscheduled = findCondition(pod, 'PodScheduled', 'False');
  if (unscheduled) return { text: explanationOf(unscheduled) || 'not scheduled', isFault: true };
  const running = containers.filter(({ status }) => valueAt(status, ['state', 'running']));
  const slow = running.find(({ status }) => !status.ready) ?? running.find(({ label }) => !label.startsWith('init'));
  if (!slow) return { text: textAt(pod, 'status', 'phase') || 'Pending', isFault: false };
  const text = `${slow.label} is ${slow.status.ready ? 'still running' : 'running but not ready'}`;
  return { text, isFault: false, log: { container: textAt(slow.status, 'name'), previous: false } };
}

function containerFault(label: string, status: JsonObject): PodTrouble | undefined {
  const container = textAt(status, 'name');
  const exit = exitOf(valueAt(status, ['state', 'terminated']));
  if (exit) return { text: `${label} ${exit}`, isFault: true, log: { container, previous: false } };
  const lastExit = exitOf(valueAt(status, ['lastState', 'terminated']));
  const waiting = valueAt(status, ['state', 'waiting']);
  if (!ordinaryWaits.includes(textAt(waiting, 'reason'))) {
    const text = `${label}: ${explanationOf(waiting)}${lastExit ? `; it last ${lastExit}` : ''}`;
    // While a container waits to restart, its present log is that of the run that failed.
    const hasLog = lastExit || textAt(waiting, 'reason') === 'CrashLoopBackOff';
    return { text, isFault: true, log: hasLog ? { container, previous: false } : undefined };
  }
  if (!lastExit || status.ready || valueAt(status, ['state', 'terminated'])) return undefined;
  return { text: `${label} was restarted after it ${lastExit}`, isFault: true, log: { container, previous: true } };
}

function exitOf(terminated: unknown): string | undefined {
  const code = numberAt(terminated, 'exitCode');
  const explanation = explanationOf(terminated);
  return code ? `ended with exit code ${code}${explanation && ` (${explanation})`}` : undefined;
}
