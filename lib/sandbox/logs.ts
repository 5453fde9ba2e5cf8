import { once } from 'node:events';
import { createServer, type Server } from 'node:https';
import type { KubeClient } from '../kube/client.ts';
import { pods } from '../kube/types.ts';
import { loopback } from './flags.ts';
import { isFailing } from './pod-status.ts';
import { type Container, containersOf, type Pod } from './pod.ts';

export interface Certificate {
  cert: string;
  key: string;
}

function logLines({ name, image }: Container): string[] {
  return [
    'this log is simulated: the sandbox runs no containers',
    `simulated start of ${name} from ${image}`,
    ...(isFailing(image) ? [`simulated failure in ${name}`] : []),
  ];
}

async function answer(client: KubeClient, url: URL): Promise<[code: number, body: string]> {
  const [, route, namespace, name, containerName] = url.pathname.split('/');
  if (route !== 'containerLogs' || !name) return [404, 'the simulated node serves only logs'];
  const pod = await client.get<Pod>({ type: pods, namespace, name });
  const container = pod && containersOf(pod).find((candidate) => candidate.name === containerName);
  if (!container) return [404, `container "${containerName}" in pod "${name}" not found`];
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status;
  const status = [...initContainerStatuses, ...containerStatuses].find((other) => other.name === containerName);
  if (status?.state.waiting && !status.lastState.terminated) {
    return [400, `container "${containerName}" in pod "${name}" is waiting to start: ${status.state.waiting.reason}`];
  }
  const lines = logLines(container).map((line) => `${line}\n`);
  const tail = Number(url.searchParams.get('tailLines') ?? lines.length);
  return [200, lines.slice(Math.max(0, lines.length - tail)).join('')];
}

/** The part of the kubelet's API that the API server asks for a Pod's log. */
export async function serveLogs(client: KubeClient, certificate: Certificate): Promise<Server> {
  const server = createServer(certificate, (request, response) => {
    const url = URL.parse(request.url ?? '', `https://${loopback}`);
    if (!url) return void response.writeHead(400).end();
    answer(client, url).then(
      ([code, body]) => response.writeHead(code, { 'content-type': 'text/plain' }).end(body),
      (error) => response.writeHead(500).end(String(error)),
    );
  });
  await once(server.listen(0, loopback), 'listening');
  return server;
}
