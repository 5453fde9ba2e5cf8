import {
  type Container,
  containersOf,
  type ContainerStatus,
  type Pod,
  type PodCondition,
  type PodStatus,
} from './pod.ts';

export interface Clock {
  /** When the node first saw the Pod. */
  startedAt: number;
  now: number;
}

export interface NextStatus {
  status: PodStatus;
  /** When the status will change with time alone. */
  changesAt?: number;
}

const pullBackOffMs = 1000;

// Kubernetes keeps whole seconds.
const timestamp = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
const delayOf = (image: string): number => Number(/sim-slow-(\d{1,6})/.exec(image)?.[1] ?? 0) * 1000;

export const isFailing = (image: string): boolean => /sim-(fail|crash)/.test(image);
export const isFinished = ({ status }: Pod): boolean => status.phase === 'Succeeded' || status.phase === 'Failed';
export const isSchedulable = (pod: Pod): boolean =>
  !containersOf(pod).some(({ image }) => image.includes('sim-unschedulable'));

/** What a kubelet would report for a Pod whose containers do as their images' names say. */
export function nextPodStatus(pod: Pod, clock: Clock): NextStatus {
  const condition = (type: string, holds: boolean, reason?: string, message?: string): PodCondition => {
    const status = holds ? 'True' : 'False';
    const before = pod.status.conditions?.find((other) => other.type === type && other.status === status);
    const lastTransitionTime = before?.lastTransitionTime ?? timestamp(clock.now);
    return { type, status, lastTransitionTime, ...(!holds && reason && { reason }), ...(message && { message }) };
  };
  if (!pod.spec.nodeName && !isSchedulable(pod)) {
    const message = '0/1 nodes are available: 1 simulated node refuses an image named sim-unschedulable.';
    return { status: { phase: 'Pending', conditions: [condition('PodScheduled', false, 'Unschedulable', message)] } };
  }

  const restarts = pod.spec.restartPolicy === 'Always';
  let initialized = true;
  const init = (pod.spec.initContainers ?? []).map((container) => {
    if (!initialized) return notStarted(container, 'PodInitializing');
    const isSidecar = container.restartPolicy === 'Always';
    const status = containerStatus(container, { ends: !isSidecar, restarts: restarts || isSidecar }, clock);
    initialized = status.ready || status.state.terminated?.exitCode === 0;
    return status;
  });
  const main = pod.spec.containers.map((container) =>
    initialized
      ? containerStatus(container, { ends: !restarts, restarts }, clock)
      : notStarted(container, 'PodInitializing'),
  );

  const phase = phaseOf(init, main);
  const ready = main.every((container) => container.ready);
  const reason = { Succeeded: 'PodCompleted', Failed: 'PodFailed' }[phase as string] ?? 'ContainersNotReady';
  const status: PodStatus = {
    phase,
    startTime: pod.status.startTime ?? timestamp(clock.startedAt),
    conditions: [
      condition('Initialized', initialized, 'ContainersNotInitialized'),
      condition('ContainersReady', ready, reason),
      condition('Ready', ready, reason),
    ],
    ...(init.length > 0 && { initContainerStatuses: init }),
    containerStatuses: main,
  };
  const changes = containersOf(pod)
    .map(({ image }) => clock.startedAt + (image.includes('sim-pull-error') ? pullBackOffMs : delayOf(image)))
    .filter((time) => time > clock.now);
  return { status, changesAt: changes.length > 0 ? Math.min(...changes) : undefined };
}

function phaseOf(init: ContainerStatus[], main: ContainerStatus[]): PodStatus['phase'] {
  const failed = ({ state }: ContainerStatus): boolean => Boolean(state.terminated?.exitCode);
  if (init.some(failed)) return 'Failed';
  if (main.every(({ state }) => state.terminated)) return main.some(failed) ? 'Failed' : 'Succeeded';
  return main.some(({ state, lastState }) => state.waiting && !lastState.terminated) ? 'Pending' : 'Running';
}

function notStarted({ name, image }: Container, reason: string, message?: string): ContainerStatus {
  const state = { waiting: { reason, ...(message && { message }) } };
  return { name, image, imageID: '', ready: false, started: false, restartCount: 0, state, lastState: {} };
}

function containerStatus(
  container: Container,
  { ends, restarts }: { ends: boolean; restarts: boolean },
  { startedAt, now }: Clock,
): ContainerStatus {
  const { name, image } = container;
  if (image.includes('sim-pull-error')) {
    const cause = `failed to pull image "${image}": not found (simulated)`;
    return now < startedAt + pullBackOffMs
      ? notStarted(container, 'ErrImagePull', cause)
      : notStarted(container, 'ImagePullBackOff', `Back-off pulling image "${image}": ErrImagePull: ${cause}`);
  }
  const base = notStarted(container, 'ContainerCreating');
  const running = { ...base, started: true, state: { running: { startedAt: timestamp(startedAt) } } };
  const doneAt = startedAt + delayOf(image);
  if (image.includes('sim-hang') || now < doneAt) return running;

  const times = { startedAt: timestamp(startedAt), finishedAt: timestamp(doneAt) };
  if (isFailing(image)) {
    const terminated = { exitCode: 1, reason: 'Error', ...times };
    if (!restarts && !image.includes('sim-crash')) return { ...base, state: { terminated } };
    const message = `back-off 10s restarting failed container=${name} (simulated)`;
    return { ...notStarted(container, 'CrashLoopBackOff', message), restartCount: 1, lastState: { terminated } };
  }
  if (ends) return { ...base, state: { terminated: { exitCode: 0, reason: 'Completed', ...times } } };
  return { ...running, ready: true };
}
