import { setMaxListeners } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { KubeClient } from '../../kube/client.ts';
import { Unreachable } from '../../kube/error.ts';
import type { HttpRequest } from '../../kube/transport.ts';
import { formatDuration } from '../../util/duration.ts';

// A longer timer would fire at once.
const longestTimerMs = 2 ** 31 - 1;

/**
 * Makes the client give up on its cluster once a request has had no answer for this long. Its other requests then fail at
 * once, so a frozen cluster costs one wait. An answer that keeps arriving may take any time. The signal says that it gave up.
 */
export function limitSilence(kube: KubeClient, limitMs: number): AbortSignal {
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
  const open = kube.open.bind(kube);

  // The transport's own limit starts with a socket, so it covers no credential plugin, proxy or Retry-After.
  async function inTime<T>(work: Promise<T>, what: string): Promise<T> {
    const timer = setTimeout(giveUp, silenceMs, what);
    return Promise.race([gaveUp, work]).finally(() => clearTimeout(timer));
  }

  kube.open = async (request: HttpRequest): Promise<IncomingMessage> => {
    controller.signal.throwIfAborted();
    await inTime(connection.credentials(), "the kubeconfig's credential plugin gave no answer");
    const response = await inTime(open({ ...request, silenceMs, signal: controller.signal }), silentServer);
    // Ahead of the transport, whose error does not say that the cluster is unreachable.
    const { socket } = response;
    const stalled = (): void => {
      giveUp(silentServer);
      response.destroy(controller.signal.reason as Error);
    };
    socket.prependOnceListener('timeout', stalled);
    return response.once('close', () => socket.off('timeout', stalled));
  };
  // Each request in flight listens to it.
  setMaxListeners(0, controller.signal);
  return controller.signal;
}
