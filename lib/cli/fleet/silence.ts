import { setMaxListeners } from 'node:events';
import type { ClientScope, KubeClient } from '../../kube/client.ts';
import { Unreachable } from '../../kube/error.ts';
import { formatDuration } from '../../util/duration.ts';

// A longer timer would fire at once.
const longestTimerMs = 2 ** 31 - 1;

/**
 * A client that gives up on its cluster once a request has had no answer for this long. Its other requests then fail at
 * once, so a frozen cluster costs one wait. An answer that keeps arriving may take any time. `gaveUp` says that it has.
 */
export function limitSilence(kube: KubeClient, limitMs: number): { kube: KubeClient; gaveUp: AbortSignal } {
  const silenceMs = Math.min(limitMs, longestTimerMs);
  const { connection } = kube;
  const controller = new AbortController();
  const { promise: gaveUp, reject } = Promise.withResolvers<never>();
  gaveUp.catch(() => {});
  const giveUp = (what: string): void => {
    const error = new Unreachable(`${what} for ${formatDuration(silenceMs)}`);
    reject(error);
    controller.abort(error);
    kube.close();
  };
  const silentServer = `cannot reach the API server at ${new URL(connection.server).origin}: no answer`;

  // The transport's own limit starts with a socket, so it covers no credential plugin, proxy or Retry-After.
  async function inTime<T>(work: Promise<T>, what: string): Promise<T> {
    const timer = setTimeout(giveUp, silenceMs, what);
    return Promise.race([gaveUp, work]).finally(() => clearTimeout(timer));
  }

  const around: ClientScope['around'] = async (request, send) => {
    controller.signal.throwIfAborted();
    await inTime(connection.credentials(), "the kubeconfig's credential plugin gave no answer");
    const response = await inTime(send({ ...request, silenceMs, signal: controller.signal }), silentServer);
    // Ahead of the transport, whose error does not say that the cluster is unreachable.
    const { socket } = response;
    const stalled = (): void => {
      giveUp(silentServer);
      response.destroy(controller.signal.reason as Error);
    };
    socket?.prependOnceListener('timeout', stalled);
    return response.once('close', () => socket?.off('timeout', stalled));
  };
  // Each request in flight listens to it.
  setMaxListeners(0, controller.signal);
  return { kube: kube.scoped({ around }), gaveUp: controller.signal };
}
