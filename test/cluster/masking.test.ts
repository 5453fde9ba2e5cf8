import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { eventsReceiver, noticeReceivers } from '../../lib/alerts/receivers.ts';
import { jsonLog } from '../../lib/cli/json-log.ts';
import { browse } from '../../lib/queue/browse.ts';
import type { Files } from '../support/chart-servers.ts';
import { helmChart, jobHook, secret } from '../support/charts.ts';
import { eventually, lastingFailures, type Obj, type TestCluster, useCluster } from '../support/cluster.ts';
import { configMap, deployment } from '../support/failure-reports.ts';
import { useReleases } from '../support/flux.ts';
import { diff, explain, helmqReading } from '../support/inspect.ts';
import { startReceiver } from '../support/receivers.ts';

const [webhook, flux] = [await startReceiver(), await startReceiver()];
const cluster: TestCluster = useCluster(
  { ...lastingFailures, notifyWindow: '0s' },
  {
    receivers: [...noticeReceivers([webhook.url], 'test'), eventsReceiver(flux.url)],
    listen: { host: '127.0.0.1', port: 0 },
    log: jsonLog({ write: (line) => cluster.logs.push(line) }),
  },
);
const scene = useReleases(cluster);

// Every way of quoting changes its middle and leaves its ends, so a search for the ends finds them all.
const [head, tail] = ['Zq7marker', 'Xv9canary'];
// It is long enough for toYaml to fold it.
const marker = `${head}"<&'\\ é${' and so on'.repeat(9)} ${tail}`;
const digits = '73519284';
const markerYaml = JSON.stringify(marker);

function assertMasked(shown: unknown, where: string) {
  const text = typeof shown === 'string' ? shown : JSON.stringify(shown);
  const decoded = (text.match(/[\w+/-]{12,}/g) ?? []).flatMap((word) =>
    [0, 1, 2, 3].map((skip) => Buffer.from(word.slice(skip), 'base64').toString('latin1')),
  );
  const traces = new RegExp(`${head}|${tail}|${[...digits].join('[.,]?')}`, 'i');
  assert.doesNotMatch([text, ...decoded].join('\n'), traces, `${where} shows the marker: ${text}`);
}

const template = (text: string): Files => ({ 'templates/a.yaml': text });
const secretObject = (body: string) =>
  template(`apiVersion: v1\nkind: Secret\nmetadata: {name: '{{ .Release.Name }}-made'}\n${body}\n`);
const schema = (token: object): Files => ({ 'values.schema.json': JSON.stringify({ properties: { token } }) });

/** Each fails with an error that Helm or the server words with the value in it, where the cause has `***`. */
const failures: [name: string, chart: Files, cause: RegExp, values?: string][] = [
  ['template-range', template('{{ range .Values.token }}{{ end }}'), /iterate over \*\*\*/],
  [
    'template-fail',
    template('{{ fail (printf "%s %q %s %s" .Values.token .Values.token (toJson .Values) (urlquery .Values.token)) }}'),
    /\*\*\* "\*\*\*"/,
  ],
  [
    'template-folded',
    template(
      '{{ fail (print (toYaml .Values) " " (toYaml .Values | nindent 2 | quote) " " (toYaml .Values | b64enc)) }}',
    ),
    /token: \*\*\* "\\n {2}token: \*\*\*" \w+\*\*\*/,
  ],
  [
    'template-base64',
    template('{{ fail (print (b64enc .Values.token) " " (printf "me:%s" .Values.token | b64enc)) }}'),
    /: \*\*\* /,
  ],
  ['template-output', template(configMap('  a: "{{ .Values.token }}"')), /YAML parse error/],
  ['schema-pattern', schema({ pattern: '^a$' }), /'\*\*\*' does not match pattern/],
  ['schema-number', schema({ maximum: 5 }), /maximum: got \*\*\*/, `token: ${digits}`],
  ['type-list', template(configMap('  a: [{{ toJson .Values.token }}]')), /expected string.*\*\*\*/],
  ['type-number', template(configMap('  a: {{ .Values.token }}')), /expected string.*\*\*\*/, `token: ${digits}`],
  ['type-in-secret', secretObject('stringData: {a: [{{ toJson .Values.token }}]}'), /expected string/],
  ['valid-base64', secretObject('data: {a: {{ toJson .Values.token }}}'), /illegal base64/],
  [
    'valid-label',
    template(configMap('  a: b', 'a\n  labels: {a: {{ toJson .Values.token }}}')),
    /Invalid value: "\*\*\*"/,
  ],
  ['valid-name', template(configMap('  a: b', '{{ toJson .Values.token }}')), /\*\*\*/, `token: ${head}_${tail}`],
  ['valid-enum', deployment('          imagePullPolicy: {{ toJson .Values.token }}\n'), /Unsupported value: "\*\*\*"/],
  ['not-yaml', {}, /^Secret .* key values\.yaml: /, `token: *${head}_${tail}\n`],
  [
    'hook-image',
    template(jobHook('a', 'pre-install', '{{ .Values.token }}')),
    /image "\*\*\*"/,
    `token: sim-pull-error-${head}`,
  ],
];

const fromSecret = (name: string) => ({
  valuesSecrets: [{ name, keys: ['values.yaml'] }],
  timeout: '8s',
  failurePolicy: 'abort',
});

test('the search finds the marker in each form', () => {
  const base64 = (text: string) => Buffer.from(text).toString('base64');
  for (const form of [
    marker,
    markerYaml,
    encodeURIComponent(marker),
    base64(marker),
    base64(`me:${marker}`).slice(1),
  ]) {
    assert.throws(() => assertMasked(`got ${form}.`, 'a test'));
  }
});

describe('a value from a Secret is not in the explanation or the diff of', { concurrency: 4 }, () => {
  for (const [name, chart, cause, values = `token: ${markerYaml}`] of failures) {
    test(name, async () => {
      await cluster.namespace('marked');
      await cluster.apply(secret('marked', name, { 'values.yaml': values }));
      const resource = await cluster.apply(helmChart('marked', name, chart, fromSecret(name)));
      await cluster.failed(resource, cause);
      assertMasked(await explain(cluster, resource), 'explain');
      assertMasked(await diff(cluster, resource), 'diff');
    });
  }

  test("a HelmRelease's targetPath", async () => {
    const { ns, apply } = await scene(template('{{ range .Values.token }}{{ end }}'));
    await cluster.apply(secret(ns, 'private', { good: `${head}-${tail}`, bad: `${head},${tail}` }));
    for (const [valuesKey, cause] of [
      ['good', /iterate over \*\*\*/],
      ['bad', /has no value/],
    ] as const) {
      const resource = await apply(
        { valuesFrom: [{ kind: 'Secret', name: 'private', valuesKey, targetPath: 'token' }] },
        valuesKey,
      );
      await cluster.failed(resource, cause);
      assertMasked([await explain(cluster, resource), await diff(cluster, resource)], 'explain or diff');
    }
  });
});

describe('a release that works', { concurrency: 3 }, () => {
  const chart = {
    'templates/a.yaml': configMap(
      '  plain: {{ toJson .Values.token }}\n  all: {{ toJson .Values | quote }}\n  yaml: {{ toYaml .Values | quote }}' +
        '\n  file: |{{ toYaml .Values | nindent 4 }}\n  encoded: {{ toYaml .Values | b64enc }}',
    ),
    'templates/b.yaml': `${secretObject('data: {a: {{ b64enc .Values.token }}, own: {{ b64enc "made-by-the-chart" }}}')['templates/a.yaml']}`,
    'templates/NOTES.txt': 'Log in with {{ .Values.token }}',
  };
  const install = async (name: string) => {
    await cluster.apply(secret('marked', name, { 'values.yaml': `token: ${markerYaml}\npin: ${digits}` }));
    const resource = await cluster.apply(helmChart('marked', name, chart, fromSecret(name)));
    await cluster.ready(resource);
    return resource;
  };

  test('shows it in neither its values nor its objects', async () => {
    await install('works');
    const values = await cluster.helmq('values', 'works', '-n', 'marked');
    assert.match(values.stdout, /^token: "\*\*\*" +# Secret marked\/works key values\.yaml, line 1$/m);
    const render = await cluster.helmq('render', 'works', '-n', 'marked');
    assert.match(render.stdout, /^data:\n {2}a: "\*\*\*"\n {2}own: "\*\*\*"$/m);
    assertMasked([values, render], 'values or render');
  });

  test('shows it in neither its history, the diff of its revisions, a pause nor a rollback', async () => {
    const resource = await install('revised');
    const helmq = (command: string) => cluster.helmq(...command.split(' '), '-n', 'marked');
    await cluster.apply(secret('marked', 'revised', { 'values.yaml': `token: ${head}-next-${tail}` }));
    await cluster.ready(resource, 2);
    // The Secret is gone from the resource, so only the revisions can say what was secret.
    await cluster.ready(
      await cluster.apply(helmChart('marked', 'revised', chart, { valuesContent: 'token: plain' })),
      3,
    );
    for (const command of [
      'pause revised',
      'rollback revised 1',
      'history revised -o json',
      'list --since 1h -o json',
      'status revised',
    ]) {
      const result = await helmq(command);
      assert.equal(result.code, 0, result.stderr);
      assertMasked(result, command);
    }
    assertMasked(await helmq('diff revised'), 'a diff against the revision that it was rolled back to');
    await cluster.helm('rollback', 'revised', '2', '-n', 'marked');
    for (const range of ['1..2', '2..3 -o json', '3..5', '1..3']) {
      const result = await helmq(`diff revised --revisions ${range}`);
      assert.match(result.stdout, /token/);
      assertMasked(result, `diff ${range}`);
    }
  });

  test('shows that a secret changes, and neither what it was nor what it will be', async () => {
    const resource = await install('rotated');
    const next = secret('marked', 'rotated', { 'values.yaml': 'token: the-next-password' });
    const result = await helmqReading(cluster, ['diff'], resource, next);
    assert.match(result.stdout, /^- {2}a: "\*\*\* \(before\)"\n\+ {2}a: "\*\*\* \(after\)"$/m);
    assert.doesNotMatch(result.stdout, /the-next-password/);
    assertMasked(result, 'diff');

    const inPlain = helmChart('marked', 'rotated', chart, { valuesContent: 'token: no-secret' });
    assertMasked(await diff(cluster, inPlain), 'a diff that drops the Secret');
  });
});

describe('nor is it in', { concurrency: 3 }, () => {
  for (const command of [
    'list -A -o wide',
    'dlq list -A -o json',
    'status valid-label',
    'explain valid-label',
    'explain type-list -o json',
    'render template-fail valid-name -o json',
    'wait valid-enum',
  ]) {
    test(`helmq ${command}`, async () => {
      const args = command.split(' ');
      const result = await cluster.helmq(...args, ...(args.includes('-A') ? [] : ['-n', 'marked']));
      assert.match(result.stdout + result.stderr, /\*\*\*/);
      assertMasked(result, command);
    });
  }

  for (const command of ['scan -o json', 'doctor', 'dlq peek', 'retry works', 'disown rotated']) {
    test(`helmq ${command}`, async () => {
      const result = await cluster.helmq(...command.split(' '), ...(command === 'doctor' ? [] : ['-n', 'marked']));
      assert.equal(result.code, 0, result.stderr);
      assertMasked(result, command);
    });
  }
});

describe('nor does helmq write it in', () => {
  test('any status, Event, record, dead letter, notification or log', async () => {
    const count = failures.length + 2;
    const letters: Obj[] = [];
    await eventually(async () => {
      await browse(cluster.controller!.services.queues.deadLetters, (letter) => (letters.push(letter), 'keep'));
      return new Set(letters.map(({ key }) => key.name)).size === count;
    });
    const places = {
      statuses: [
        ...(await cluster.list('helm.cattle.io/v1/HelmChart')),
        ...(await cluster.list('helm.toolkit.fluxcd.io/v2/HelmRelease')),
      ].map(({ status }) => status),
      // The node's own Events name the image that it cannot pull.
      Events: (await cluster.list('Event')).filter(({ source }) => source?.component === 'helmq'),
      records: await cluster.records.list(),
      letters,
      notices: cluster.notices,
      logs: cluster.logs,
    };
    for (const [where, entries] of Object.entries(places)) {
      assert.ok(entries.length >= count, `there are ${entries.length} ${where}`);
      for (const entry of entries) assertMasked(entry, where);
    }
  });

  test('any posted notice, event for Flux, line of the JSON log or metric', async () => {
    const count = failures.length + 2;
    await eventually(
      () => webhook.accepted.flatMap(({ releases }) => releases).length >= count && flux.accepted.length >= 2,
    );
    const places = {
      notices: webhook.accepted,
      events: flux.accepted,
      log: cluster.logs.map((line) => JSON.parse(line)),
    };
    for (const [where, entries] of Object.entries(places)) {
      assert.match(JSON.stringify(entries), /iterate over \*\*\*/, where);
      for (const entry of entries) assertMasked(entry, where);
    }
    const metrics = await (await fetch(`${cluster.controller!.url}/metrics`)).text();
    assert.ok(metrics.match(/^helmq_release_failing\{/gm)!.length >= count);
    assertMasked(metrics, 'the metrics');
  });
});
