import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../failures/failure.ts';
import { KubeClient } from '../kube/client.ts';
import { serviceAccounts } from '../kube/types.ts';
import { apiServerFlags, controllerManagerFlags, etcdFlags, files, loopback, type Ports } from './flags.ts';
import { type SimulatedNode, startSimulatedNode } from './node.ts';
import { type Processes, superviseProcesses } from './processes.ts';

type Program = 'etcd' | 'kube-apiserver' | 'kube-controller-manager';

export interface Sandbox {
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  /** Holds each program's log, until `stop` removes it. */
  directory: string;
  pids: Record<Program, number>;
  etcdUrl: string;
  stop(): Promise<void>;
}

export interface SandboxOptions {
  /** Gives up throughput and fair queueing to use less CPU, for control planes that run side by side. */
  isFrugal?: boolean;
  /** For a hundred thousand objects, at which the usual memory limit has the API server do little but collect garbage. */
  isLarge?: boolean;
}

const attempts = 3;
const patienceMs = 180_000;

/** A real control plane on loopback, from the programs on PATH, with a simulated node in this process. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await startOn(await freePorts(), options);
    } catch (error) {
      // Another process may take a port between our choosing it and the program's listening on it.
      if (attempt === attempts || !messageOf(error).includes('address already in use')) throw error;
    }
  }
}

async function startOn(ports: Ports, { isFrugal = false, isLarge = false }: SandboxOptions): Promise<Sandbox> {
  const processes = superviseProcesses({
    ...(isFrugal && { GOMAXPROCS: '1' }),
    ...(isLarge && { GOMEMLIMIT: '4GiB' }),
  });
  const { directory } = processes;
  const read = (file: string): string => readFileSync(join(directory, file), 'utf8');
  const write = (file: string, content: string): void => writeFileSync(join(directory, file), content, { mode: 0o600 });
  let client: KubeClient | undefined;
  let node: SimulatedNode | undefined;
  const stop = async (): Promise<void> => {
    node?.stop();
    client?.close();
    await processes.stop();
  };

  try {
    const token = randomBytes(16).toString('hex');
    write(files.tokens, `${token},admin,admin,system:masters\n`);
    write(files.signingKey, newSigningKey());
    const etcd = processes.start('etcd', etcdFlags(ports, isFrugal));
    const apiServer = processes.start('kube-apiserver', apiServerFlags(ports, isFrugal));

    // The key is written after the certificate.
    await waitFor(processes, 'kube-apiserver', () => statSync(join(directory, files.certificateKey)).size);
    const server = `https://${loopback}:${ports.api}`;
    const ca = read(files.certificate);
    write(files.kubeconfig, kubeconfigFor(server, ca, token));
    client = KubeClient.connect({ server, ca, credentials: () => Promise.resolve({ token }) });
    const starting = client.scoped({ signal: processes.failed });
    await waitFor(processes, 'kube-apiserver', async () =>
      (await starting.open({ method: 'GET', path: '/readyz' })).resume(),
    );

    const controllerManager = processes.start('kube-controller-manager', controllerManagerFlags());
    node = await startSimulatedNode(client, { cert: ca, key: read(files.certificateKey) });
    await waitFor(processes, 'kube-controller-manager', () =>
      starting.get({ type: serviceAccounts, namespace: 'default', name: 'default' }),
    );
    const pids = { etcd, 'kube-apiserver': apiServer, 'kube-controller-manager': controllerManager };
    const etcdUrl = `http://${loopback}:${ports.etcd}`;
    return { kubeconfig: join(directory, files.kubeconfig), directory, pids, etcdUrl, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function waitFor(processes: Processes, program: Program, isReady: () => unknown): Promise<void> {
  const deadline = Date.now() + patienceMs;
  let lastError = '';
  while (Date.now() < deadline) {
    processes.failed.throwIfAborted();
    try {
      if (await isReady()) return;
    } catch (error) {
      lastError = ` (${messageOf(error)})`;
    }
    await sleep(50);
  }
  throw new Error(`${program} was not ready after ${patienceMs / 1000}s${lastError}:\n${processes.endOfLog(program)}`);
}

async function freePorts(): Promise<Ports> {
  const servers = [0, 1, 2].map(() => createServer().listen(0, loopback));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const [etcd = 0, etcdPeer = 0, api = 0] = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return { etcd, etcdPeer, api };
}

function newSigningKey(): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return privateKey.export({ type: 'sec1', format: 'pem' }).toString();
}

function kubeconfigFor(server: string, ca: string, token: string): string {
  const name = 'helmq-sandbox';
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name: 'admin', user: { token } }],
    contexts: [{ name, context: { cluster: name, user: 'admin' } }],
  };
  return JSON.stringify(config, undefined, 2);
}
