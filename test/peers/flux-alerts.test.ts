// Flux's notification-controller gets helmq's events, and passes them on as its Alerts say.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { echoChart } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { freeAddresses, installFluxCrds } from '../support/flux-controllers.ts';
import { useReleases } from '../support/flux.ts';
import { startHelmqRun } from '../support/helmq-process.ts';
import { peerPath, startPeer } from '../support/peers.ts';
import { startReceiver } from '../support/receivers.ts';

const running: { stop(): Promise<unknown> }[] = [];
after(() => Promise.all(running.map((each) => each.stop())));
const cluster = useCluster(false);
const scene = useReleases(cluster);

async function startControllers() {
  const { kubeconfig } = cluster.sandbox;
  await installFluxCrds(kubeconfig, peerPath('FLUX_NOTIFICATION_CRDS'));
  await cluster.init();
  const addresses = await freeAddresses(4);
  const flags = ['events-addr', 'receiverAddr', 'metrics-addr', 'health-addr'].map(
    (flag, at) => `--${flag}=${addresses[at]}`,
  );
  running.push(
    await startPeer(peerPath('FLUX_NOTIFICATION_CONTROLLER'), flags, { KUBECONFIG: kubeconfig }, 'Starting workers'),
  );
  running.push(await startHelmqRun(kubeconfig, `--events-addr=http://${addresses[0]}/`));
}

async function alertTo(address: string, type: string, namespace: string, spec: object) {
  const object = (kind: string, body: object) => ({
    ...{ apiVersion: 'notification.toolkit.fluxcd.io/v1', kind, metadata: { namespace, name: type } },
    spec: body,
  });
  await cluster.apply(object('Provider', { type, address }));
  await cluster.apply(object('Alert', { providerRef: { name: type }, ...spec }));
}

test('an Alert delivers the events of a release that helmq serves, by its severity, labels and words', async () => {
  await startControllers();
  const [generic, slack] = [await startReceiver(), await startReceiver()];
  const { ns, release } = await scene({
    ...echoChart,
    'templates/check.yaml': '{{ if .Values.bad }}{{ fail "no good" }}{{ end }}',
  });
  await alertTo(generic.url, 'generic', ns, {
    eventSources: [{ kind: 'HelmRelease', name: '*', matchLabels: { team: 'shop' } }],
  });
  await alertTo(slack.url, 'slack', ns, {
    eventSeverity: 'error',
    eventSources: [{ kind: 'HelmRelease', name: 'app' }],
    inclusionList: ['^Helm (install|upgrade) '],
  });
  const metadata = {
    namespace: ns,
    name: 'app',
    labels: { team: 'shop' },
    annotations: { 'event.toolkit.fluxcd.io/env': 'prod' },
  };

  await cluster.ready(await cluster.apply({ ...release(), metadata }), 1);
  await eventually(() => generic.accepted.length === 1);
  await cluster.failed(await cluster.apply({ ...release({ values: { bad: true } }), metadata }), /no good/);
  await eventually(() => generic.accepted.length === 2 && slack.accepted.length > 0);

  const shown = ({ severity, reason, involvedObject, metadata }: Obj) => [
    severity,
    reason,
    involvedObject.name,
    metadata,
  ];
  assert.deepEqual(generic.accepted.map(shown), [
    ['info', 'InstallSucceeded', 'app', { revision: '1.0.0', env: 'prod' }],
    ['error', 'UpgradeFailed', 'app', { revision: '1.0.0', env: 'prod' }],
  ]);
  const [{ username, attachments }, ...others] = slack.accepted;
  assert.deepEqual([username, attachments[0].color, others], ['helm-controller', 'danger', []]);
  assert.match(
    attachments[0].text,
    new RegExp(`^Helm upgrade failed for release ${ns}/app with chart ${ns}@1.0.0: .*no good`),
  );
});
