import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import type { TestContext } from 'node:test';
import { type Handler, startServer } from './chart-servers.ts';
import { eventually, type Obj, type TestCluster } from './cluster.ts';
import { certificate } from './sources.ts';

export interface Review {
  name: string;
  operation: string;
  dryRun: boolean;
  /** The API server is still waiting for the answer. */
  isOpen: boolean;
}

/** An admission webhook on the ConfigMaps and ServiceAccounts of a namespace. It allows each once `answer` resolves. */
export async function startWebhook(
  t: TestContext,
  cluster: TestCluster,
  namespace: string,
  { timeoutSeconds = 30, ignoredTwice = false } = {},
) {
  const tls = await certificate(t);
  const webhook = { reviews: [] as Review[], answer: async (): Promise<unknown> => undefined };
  const server = await startServer(async (request, response) => {
    const { request: asked, ...envelope }: Obj = await json(request).catch(() => ({}));
    if (!asked) return;
    const review = { name: asked.name, operation: asked.operation, dryRun: asked.dryRun, isOpen: true };
    webhook.reviews.push(review);
    response.on('close', () => (review.isOpen = false));
    await webhook.answer();
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ ...envelope, response: { uid: asked.uid, allowed: true } }));
  }, tls);
  const names = ignoredTwice ? ['first.example.com', 'second.example.com'] : ['policy.example.com'];
  const configuration = await cluster.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    // Mutating webhooks are called one after another.
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: namespace },
    webhooks: names.map((name) => ({
      ...{ name, admissionReviewVersions: ['v1'], sideEffects: 'None', timeoutSeconds },
      failurePolicy: ignoredTwice ? 'Ignore' : 'Fail',
      clientConfig: { url: server.url, caBundle: Buffer.from(tls.cert).toString('base64') },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      objectSelector: { matchLabels: { guarded: 'yes' } },
      rules: [
        { apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['configmaps', 'serviceaccounts'] },
      ],
    })),
  });
  t.after(() => cluster.delete(configuration).finally(() => server.stop()));

  // Admission follows its configuration a moment late.
  const probe = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace, name: 'probe', labels: { guarded: 'yes' } },
  };
  await eventually(async () => {
    await cluster.kube.create(await cluster.addressOf(probe), probe, { dryRun: true });
    assert.ok(webhook.reviews.splice(0).length > 0, 'the webhook is not called yet');
  });
  return webhook;
}

/** `.Values.count` ConfigMaps that the webhook sees, and with `.Values.account` a ServiceAccount too. */
export const guardedChart = {
  'templates/guarded.yaml': `{{- range until (int .Values.count) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $.Release.Name }}-{{ . }}, labels: {guarded: "yes"}}
{{- end }}
{{- if .Values.account }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Release.Name }}, labels: {guarded: "yes"}}
{{- end }}`,
};

/** A download that never ends, and is never silent for long. */
export const drip: Handler = (_, response) => {
  const timer = setInterval(() => response.write('x'), 200);
  response.on('close', () => clearInterval(timer));
};

/** Its render never ends, and needs little memory. */
export const endlessChart = { 'templates/a.yaml': '{{ range 100000 }}{{ range 100000 }}{{ end }}{{ end }}' };
