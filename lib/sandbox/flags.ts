export interface Ports {
  etcd: number;
  etcdPeer: number;
  api: number;
}

/** Relative to the sandbox's folder, in which the programs run. */
export const files = {
  kubeconfig: 'kubeconfig',
  tokens: 'tokens.csv',
  signingKey: 'sa.key',
  // kube-apiserver makes these two itself.
  certificate: 'certs/apiserver.crt',
  certificateKey: 'certs/apiserver.key',
};

export const loopback = '127.0.0.1';

function flags(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

export function etcdFlags(ports: Ports, isFrugal: boolean): string[] {
  const client = `http://${loopback}:${ports.etcd}`;
  const peer = `http://${loopback}:${ports.etcdPeer}`;
  return flags({
    'data-dir': 'data',
    'listen-client-urls': client,
    'advertise-client-urls': client,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
    // The data is thrown away, and a lone member need not wait a second to elect itself.
    'unsafe-no-fsync': true,
    'heartbeat-interval': 20,
    'election-timeout': 100,
    ...(isFrugal && { 'heartbeat-interval': 100, 'election-timeout': 500, 'backend-batch-interval': '2s' }),
  });
}

export function apiServerFlags(ports: Ports, isFrugal: boolean): string[] {
  return flags({
    'etcd-servers': `http://${loopback}:${ports.etcd}`,
    'cert-dir': 'certs',
    'bind-address': loopback,
    'advertise-address': loopback,
    'secure-port': ports.api,
    'endpoint-reconciler-type': 'none',
    'token-auth-file': files.tokens,
    'authorization-mode': 'RBAC',
    'allow-privileged': true,
    // A chart's webhook then fails with "no endpoints", where the server would dial its Service's address.
    'enable-aggregator-routing': true,
    'service-cluster-ip-range': '10.96.0.0/12',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': files.signingKey,
    'service-account-signing-key-file': files.signingKey,
    'kubelet-preferred-address-types': 'InternalIP',
    // The controller that would lift this plugin's taint is off.
    'disable-admission-plugins': 'TaintNodesByCondition',
    ...(isFrugal && { 'enable-priority-and-fairness': false, 'etcd-count-metric-poll-period': 0 }),
  });
}

export function controllerManagerFlags(): string[] {
  return flags({
    kubeconfig: files.kubeconfig,
    'leader-elect': false,
    'secure-port': 0,
    'service-account-private-key-file': files.signingKey,
    'root-ca-file': files.certificate,
    'kube-api-qps': 500,
    'kube-api-burst': 1000,
    // The simulated node then needs no heartbeat, and stays Ready while its process is busy or asleep.
    controllers: '*,-node-lifecycle-controller,-taint-eviction-controller',
    // It would otherwise create this folder under /usr.
    'flex-volume-plugin-dir': 'volume-plugins',
  });
}
