import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chartYaml, packChart } from '../support/chart-servers.ts';
import { useCluster } from '../support/cluster.ts';
import { runChart, runWithHelm } from '../support/parity/chart-run.ts';
import { withHelmq } from '../support/parity/installers.ts';
import { judge } from '../support/parity/verdict.ts';

const cluster = useCluster(false);

const fresh = '(randAlphaNum 24 | b64enc)';
const found = (name: string, namespace = 'parity') => `(lookup "v1" "Secret" "${namespace}" "${name}")`;
const foundOrFresh = (name: string, namespace?: string) => `dig "data" "password" ${fresh} ${found(name, namespace)}`;
const keep = 'annotations: {helm.sh/resource-policy: keep}';
const hook = (events: string) => `annotations: {helm.sh/hook: "${events}"}`;
const secret = (name: string, password: string, metadata = '') => `apiVersion: v1
kind: Secret
metadata:
  name: ${name}
  ${metadata}
data:
  password: {{ ${password} }}
`;
const onlyIf = (condition: string, text: string) => `{{ if ${condition} }}\n${text}{{ end }}\n`;

/** The ways in which charts keep a password that they have generated. */
const templates = {
  lookup: secret('lookup', foundOrFresh('lookup')),
  elsewhere: secret('elsewhere', foundOrFresh('elsewhere', 'default'), 'namespace: default'),
  'pre-hook': secret('pre-hook', foundOrFresh('pre-hook'), hook('pre-install,pre-upgrade')),
  'post-hook': secret('post-hook', foundOrFresh('post-hook'), hook('post-install,post-upgrade')),
  'install-hook': secret('install-hook', fresh, hook('pre-install')),
  'is-upgrade': secret(
    'is-upgrade',
    `if .Release.IsUpgrade }}{{ ${found('is-upgrade')}.data.password }}{{ else }}{{ ${fresh} }}{{ end`,
  ),
  'is-install': onlyIf('.Release.IsInstall', secret('is-install', fresh, keep)),
  'if-missing': onlyIf(`not ${found('if-missing')}`, secret('if-missing', fresh, keep)),
  'hook-if-missing': onlyIf(
    `not ${found('hook-if-missing')}`,
    secret('hook-if-missing', fresh, hook('pre-install,pre-upgrade')),
  ),
};

test('an upgrade keeps a generated password wherever Helm does', async () => {
  const files = Object.fromEntries(Object.entries(templates).map(([name, text]) => [`templates/${name}.yaml`, text]));
  const deployments = ['1.0.0', '1.0.1'].map((version) => ({
    archive: packChart({ ...files, 'Chart.yaml': chartYaml('app', version) }),
    values: '',
  }));
  await cluster.init();
  const helm = await runWithHelm(cluster, deployments);
  const helmq = await runChart(cluster, withHelmq, deployments);
  assert.deepEqual(
    judge([...helm, helmq]).flatMap(({ notes, faults }) => [...notes, ...faults]),
    [],
  );
  const [installed, upgraded] = helmq
    .slice(1, 3)
    .map(({ live }) => Object.values(live).flatMap(({ data }) => data?.password ?? []));
  assert.equal(new Set(installed).size, Object.keys(templates).length);
  assert.deepEqual(upgraded, installed);
});
