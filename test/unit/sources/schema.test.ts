import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chartYaml, packChart, startRepository, startServer } from '../../support/chart-servers.ts';
import { certificate, fails, folderWith, inline, openSources, stopping, template } from '../../support/sources.ts';

const { get } = openSources();
const draft7 = 'http://json-schema.org/draft-07/schema#';
const withSchema = (schema, files = {}) =>
  packChart({ 'values.schema.json': `\ufeff${JSON.stringify(schema)}`, ...files });
const verdict = (t, archive, values) =>
  template(t, archive, '--set-json', JSON.stringify(values)).then(
    () => 'valid',
    (error) => error.stderr,
  );

test('a schema that stays inside itself is left as it is', async () => {
  const archive = withSchema({
    $schema: 'http://json-schema.org/schema#',
    $id: 'http://example.com/example.json',
    properties: { $ref: { type: 'string' }, a: { $id: '#/properties/a', $ref: '#/$defs/a' } },
    $defs: { a: true },
  });
  assert.deepEqual((await get(inline(archive))).archive, archive);
});

test('every way in which Helm would read a file or a plain URL is refused', async (t) => {
  const secret = { const: 'from-outside' };
  const file = `${folderWith(t, { 'secret.json': JSON.stringify(secret) })}/secret.json`;
  const server = await stopping(
    t,
    startServer((_request, response) => response.end(JSON.stringify(secret))),
  );
  const schemas = [
    { $ref: `file://${file}` },
    { $ref: file },
    { $ref: `..${file}` },
    { $ref: server.url },
    { $dynamicRef: file },
    { $recursiveRef: file },
    { $id: `${server.url}/a`, allOf: [{ $ref: 'b' }] },
    { $ref: '#/default/x', default: { x: { $ref: file } } },
    { $schema: server.url },
    { $defs: { unused: { $schema: server.url } } },
  ];
  for (const schema of schemas) {
    server.requests.length = 0;
    await fails(get(inline(withSchema(schema))), 'Permanent', /values.schema.json: \$\w+ ".*" .*is refused/);
    assert.equal(server.requests.length, 0);
    const helmSaid = await verdict(t, withSchema(schema), {});
    assert.ok(
      /value must be|from-outside/.test(helmSaid) || server.requests.length > 0,
      `${JSON.stringify(schema)}: ${helmSaid}`,
    );
  }

  const sub = withSchema(schemas[0], { 'Chart.yaml': chartYaml('sub') });
  await fails(get(inline({ 'charts/sub.tgz': sub })), 'Permanent', /charts\/sub.tgz: values.schema.json: \$ref/);
  await fails(
    get(inline({ 'charts/sub/values.schema.json': JSON.stringify(schemas[0]) })),
    'Permanent',
    /charts\/sub\/values.schema.json/,
  );
  assert.equal(
    await verdict(t, (await get(inline({ 'charts/sub.tgz': sub }), { skipSchemas: true })).archive, {}),
    'valid',
  );

  // Helm spells this id differently when it resolves the reference, and so takes it for another document.
  const disguised = withSchema({ $id: `file:${file}`, properties: { a: { $ref: '#' } } });
  assert.match(await verdict(t, disguised, { a: 1 }), /from-outside/);
  assert.equal(await verdict(t, (await get(inline(disguised))).archive, { a: 1 }), 'valid');
});

test('a rebuilt schema finds the faults that the original finds', async (t) => {
  const schemas = [
    {
      $id: 'https://example.invalid:8443/root.json',
      properties: {
        a: { $ref: 'number.json' },
        b: { $ref: '#small' },
        c: { $ref: 'urn:unknown' },
        d: { $ref: 'root.json' },
        e: { $ref: draft7 },
      },
      default: { $ref: 'plain data' },
      $defs: {
        n: { $id: 'number.json', type: 'integer' },
        s: { $anchor: 'small', maximum: 1 },
        unused: { $ref: 'absent.json' },
      },
    },
    {
      $schema: draft7,
      $ref: 'values.schema.json#/definitions/a~1b%20c',
      definitions: {
        'a/b c': {
          properties: { a: { $ref: '#/definitions/n', type: 'boolean' }, b: { items: [{ type: 'string' }] } },
        },
        n: { type: 'integer' },
      },
    },
  ];
  for (const original of schemas.map((schema) => withSchema(schema))) {
    const { archive } = await get(inline(original));
    assert.notDeepEqual(archive, original);
    assert.equal(await verdict(t, archive, { a: 1, b: 1, c: 1 }), 'valid');
    const lines = async (chart) =>
      (await verdict(t, chart, { a: 'x', b: 2, d: { a: 'y' }, e: { title: 1 } })).match(/- at .*(got|want).*/g).sort();
    assert.deepEqual(await lines(archive), await lines(original));
  }
});

test('https references are fetched by helmq and never by Helm', async (t) => {
  const tls = await certificate(t);
  const documents = {
    '/k8s/port.json': { $ref: 'all.json#/definitions/port' },
    '/k8s/all.json': {
      $schema: 'http://json-schema.org/draft-04/schema#',
      definitions: { port: { maximum: 10, exclusiveMaximum: true } },
    },
    '/bad.json': { $ref: 'file:///absent.json' },
  };
  const server = await stopping(
    t,
    startServer((request, response) => response.end(JSON.stringify(documents[request.url!])), tls),
  );
  const repository = await stopping(t, startRepository());
  const referringTo = (path) => withSchema({ $schema: draft7, properties: { port: { $ref: server.url + path } } });
  const load = (path) => get({ type: 'archive', url: repository.add(referringTo(path)), access: { ca: tls.cert } });

  const { archive } = await load('/k8s/port.json');
  assert.equal(await verdict(t, archive, { port: 9 }), 'valid');
  assert.match(await verdict(t, archive, { port: 10 }), /at '\/port': exclusiveMaximum/);
  const strict = openSources({}, { refuseLoopback: true });
  await fails(strict.get(inline(referringTo('/k8s/port.json'))), 'Permanent', /values.schema.json: .*loopback address/);
  assert.deepEqual(
    server.requests.map(({ path }) => path),
    ['/k8s/port.json', '/k8s/all.json'],
  );
  await fails(load('/bad.json'), 'Permanent', /"file:\/\/\/absent.json" is refused/);
});

test('a schema may refer to a file of its own chart, by its path there or in an image', async (t) => {
  const files = {
    'v1/kinds.json': '{"definitions": {"port": {"$ref": "number.json"}}}',
    'v1/number.json': '{"type": "integer"}',
  };
  const chartWith = (path) => withSchema({ properties: { port: { $ref: `${path}#/definitions/port` } } }, files);
  for (const path of [
    'file://./helm-charts/app/v1/kinds.json',
    'file:///opt/helm/app/v1/kinds.json',
    'file://./v1/kinds.json',
    'v1/kinds.json',
  ]) {
    const { archive } = await get(inline(chartWith(path)));
    assert.equal(await verdict(t, archive, { port: 80 }), 'valid', path);
    assert.match(await verdict(t, archive, { port: 'a' }), /got string, want integer/, path);
  }
  for (const path of [
    'file://./helm-charts/other/v1/kinds.json',
    'file:///v1/absent.json',
    'file://./app/%2e%2e%2fv1/kinds.json',
  ])
    await fails(get(inline(chartWith(path))), 'Permanent', /is refused/);
  const sub = {
    'charts/sub/Chart.yaml': chartYaml('sub'),
    'charts/sub/values.schema.json': '{"$ref": "file://./v1/number.json"}',
  };
  await fails(get(inline({ ...files, ...sub })), 'Permanent', /charts\/sub\/values.schema.json: .* is refused/);
});
