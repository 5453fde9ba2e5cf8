import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import type { Files } from '../support/chart-servers.ts';
import { deploymentTemplate, echoChart, jobHook } from '../support/charts.ts';
import { type Obj, useCluster } from '../support/cluster.ts';
import { configMap, echoed, fromRepository, useReleases } from '../support/flux.ts';
import { diff } from '../support/inspect.ts';
import { widgetCrd } from '../support/widgets.ts';

const cluster = useCluster();
const scene = useReleases(cluster);

const deployment = (ns: string) => cluster.find('apps/v1/Deployment', ns, 'app');
const workload = { 'templates/app.yaml': deploymentTemplate };
const when = (template: string) => ({ 'templates/trap.yaml': `{{ if .Values.trap }}${template}{{ end }}` });
const job = { ...JSON.parse(jobHook('job', '', 'sim-hang')), metadata: { name: 'job' } };

/** A chart that fails with `trap: true`, and the option that gets past it. */
const traps: [string, Files, RegExp][] = [
  ['disableWait', when(deploymentTemplate.replace('"app"', '"sim-pull-error"')), /Deployment .* not ready within 1s/],
  ['disableWaitForJobs', when(JSON.stringify(job)), /Job .* not ready within 1s/],
  ['disableHooks', when(jobHook('hook', 'pre-install,pre-upgrade', 'sim-hang')), /hook Job .* within 1s/],
  ['disableSchemaValidation', { 'values.schema.json': '{"properties":{"trap":{"type":"string"}}}' }, /trap/],
  ['disableOpenAPIValidation', when('{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"},"odd":1}'), /odd/],
];

describe('the options of an action', { concurrency: 4 }, () => {
  for (const [option, files, cause] of traps) {
    for (const action of ['install', 'upgrade']) {
      test(`${action}.${option}`, async () => {
        const { apply } = await scene({ ...echoChart, ...files });
        if (action === 'upgrade') await cluster.ready(await apply());
        const impatient = action === 'install' ? { timeout: '1s' } : { upgrade: { timeout: '1s' } };
        await cluster.failed(await apply({ values: { trap: true }, ...impatient }), cause);
        await cluster.ready(await apply({ values: { trap: true }, [action]: { [option]: true } }));
      });
    }
  }

  test('an object that exists is taken over, unless disableTakeOwnership', async () => {
    const { ns, apply } = await scene(echoChart);
    await cluster.apply(configMap(ns, 'app', { values: 'theirs' }));
    await cluster.failed(await apply({ install: { disableTakeOwnership: true } }), /no Helm release owns it/);
    await cluster.ready(await apply());
    assert.deepEqual(await echoed(cluster, ns), {});
  });

  test('an upgrade takes an object over too, unless disableTakeOwnership', async () => {
    const { ns, apply } = await scene({
      ...echoChart,
      ...when(JSON.stringify(configMap('', 'theirs', { a: 'ours' }))),
    });
    await cluster.ready(await apply(), 1);
    await cluster.apply(configMap(ns, 'theirs', { a: 'theirs' }));
    const values = { trap: true };
    await cluster.failed(await apply({ values, upgrade: { disableTakeOwnership: true } }), /no Helm release owns it/);
    await cluster.ready(await apply({ values }), 2);
    assert.equal((await cluster.find('ConfigMap', ns, 'theirs')).data.a, 'ours');
  });

  test('serverSideApply chooses the method, auto keeps it, and force replaces client-side', async () => {
    const { ns, apply } = await scene(echoChart);
    const step = async (number: number, spec: object) => {
      await cluster.ready(await apply({ values: { number }, ...spec }), number);
      return JSON.parse(await cluster.helm('get', 'metadata', 'app', '-n', ns, '-o', 'json')).applyMethod;
    };
    assert.equal(await step(1, { install: { serverSideApply: false } }), 'csa');
    await cluster.patch(configMap(ns, 'app', {}), { data: { theirs: 'yes' } });
    assert.equal(await step(2, {}), 'csa');
    assert.equal((await cluster.find('ConfigMap', ns, 'app')).data.theirs, 'yes');
    await step(3, { upgrade: { force: true } });
    assert.equal((await cluster.find('ConfigMap', ns, 'app')).data.theirs, undefined);
    assert.equal(await step(4, { upgrade: { serverSideApply: 'enabled' } }), 'ssa');
    assert.equal(await step(5, { upgrade: { serverSideApply: 'disabled' } }), 'csa');
  });

  test('upgrade.preserveValues', async () => {
    const { ns, apply } = await scene(echoChart);
    await cluster.ready(await apply({ values: { a: 1 } }), 1);
    await cluster.ready(await apply({ values: { b: 2 }, upgrade: { preserveValues: true } }), 2);
    assert.deepEqual(await echoed(cluster, ns), { a: 1, b: 2 });
  });

  test('another chart is upgraded to or installed afresh as the resource says, and refused if it says neither', async () => {
    const { ns, apply, publish, repository } = await scene(echoChart);
    const named = (name: string) => (publish('1.0.0', echoChart, name), fromRepository(repository, name));
    const uid = async () => (await cluster.find('ConfigMap', ns, 'app')).metadata.uid;
    await cluster.ready(await apply(), 1);
    const first = await uid();
    await cluster.ready(await apply({ ...named('second'), upgrade: { chartNameChangeStrategy: 'InPlaceUpdate' } }), 2);
    assert.equal(await uid(), first);
    const refused = await apply(named('third'));
    await cluster.failed(
      refused,
      /of the chart second and not third, and the resource does not ask for it to be uninstalled/,
    );
    assert.match(
      (await cluster.condition(refused)).message,
      /Hint: set spec.upgrade.chartNameChangeStrategy to InPlaceUpdate/,
    );
    assert.equal(await uid(), first);
    await cluster.ready(await apply({ ...named('third'), upgrade: { chartNameChangeStrategy: 'Reinstall' } }), 1);
    assert.notEqual(await uid(), first);
  });

  test('crds: skipped, created where missing, and replaced', async () => {
    const { apply, publish, chart } = await scene(echoChart);
    const gadgetCrd = JSON.parse(JSON.stringify(widgetCrd).replaceAll('idget', 'adget'));
    const withCrds = (version: string, ...crds: Obj[]) => {
      const marked = crds.map((crd) => JSON.stringify({ ...crd, metadata: { ...crd.metadata, labels: { version } } }));
      publish(version, { ...echoChart, ...Object.fromEntries(marked.map((crd, at) => [`crds/${at}.json`, crd])) });
      return chart(version);
    };
    const versions = async (spec: object, name?: string) => {
      await cluster.ready(await apply(spec, name));
      return Promise.all([widgetCrd, gadgetCrd].map(async (crd) => (await cluster.get(crd))?.metadata.labels.version));
    };
    const first = withCrds('2.0.0', widgetCrd);
    assert.deepEqual(await versions({ ...first, install: { crds: 'Skip' } }, 'skip'), [undefined, undefined]);
    assert.deepEqual(await versions({ ...first, install: { skipCRDs: true } }, 'old'), [undefined, undefined]);
    assert.deepEqual(await versions(first), ['2.0.0', undefined]);
    const both = (version: string, crds?: string) =>
      versions({ ...withCrds(version, widgetCrd, gadgetCrd), upgrade: { crds } });
    assert.deepEqual(await both('3.0.0', 'Skip'), ['2.0.0', undefined]);
    assert.deepEqual(await both('4.0.0'), ['2.0.0', '4.0.0']);
    assert.deepEqual(await both('4.1.0', 'Create'), ['2.0.0', '4.0.0']);
    assert.deepEqual(await both('5.0.0', 'CreateReplace'), ['5.0.0', '5.0.0']);
  });

  test('uninstall: hooks, keepHistory and an orphaning deletion', async () => {
    const { ns, apply } = await scene({ ...workload, 'templates/hook.yaml': jobHook('bye', 'pre-delete', 'sim-fail') });
    const release = await apply();
    await cluster.ready(release);
    await cluster.kube.delete(await cluster.addressOf(release));
    await cluster.failed(release, /^pre-delete hook .* failed/);
    assert.equal((await cluster.condition(release)).reason, 'UninstallFailed');

    await apply({ uninstall: { disableHooks: true, keepHistory: true, deletionPropagation: 'orphan' } });
    await cluster.delete(release);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:uninstalled']);
    const [replicaSet] = await cluster.list('apps/v1/ReplicaSet', ns);
    assert.deepEqual([await deployment(ns), replicaSet.metadata.ownerReferences], [undefined, undefined]);
    await cluster.ready(await apply({ install: { replace: true } }), 2);
  });

  test('uninstall: waits for its timeout, unless disableWait', async () => {
    const { ns, apply } = await scene(echoChart);
    const release = await apply({ uninstall: { timeout: '1s' } });
    await cluster.ready(release);
    await cluster.patch(configMap(ns, 'app', {}), { metadata: { finalizers: ['example.com/slow'] } });
    await cluster.kube.delete(await cluster.addressOf(release));
    await cluster.failed(release, /ConfigMap .* was not deleted within 1s: it has the finalizers example.com\/slow/);
    await apply({ uninstall: { disableWait: true } });
    await cluster.delete(release);
  });

  test('postRenderers and commonMetadata change the objects, and a change to them upgrades', async () => {
    const { ns, apply } = await scene({
      ...workload,
      'templates/hook.yaml': jobHook('hook', 'pre-install,pre-upgrade'),
    });
    const patch = (spec: object) => ({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'app' }, spec });
    const add = (name: string) => [{ op: 'add', path: `/spec/${name}`, value: 700 }];
    const postRenderers = [
      {
        kustomize: {
          patches: [{ patch: JSON.stringify(patch({ replicas: 2 })) }],
          images: [{ name: 'app', newName: 'other' }],
        },
      },
      {
        kustomize: {
          patchesStrategicMerge: [patch({ revisionHistoryLimit: 3 })],
          patchesJson6902: [{ patch: add('progressDeadlineSeconds'), target: { kind: 'Deployment', name: 'app' } }],
          images: [{ name: 'other', newTag: '2' }],
        },
      },
    ];
    await cluster.ready(await apply(), 1);
    await cluster.ready(
      await apply({ postRenderers, commonMetadata: { labels: { team: 'a' }, annotations: { by: 'b' } } }),
      2,
    );
    const { metadata, spec } = await deployment(ns);
    assert.deepEqual(
      [spec.replicas, spec.revisionHistoryLimit, spec.progressDeadlineSeconds, spec.template.spec.containers[0].image],
      [2, 3, 700, 'other:2'],
    );
    assert.deepEqual(
      [metadata.labels.team, metadata.annotations.by, spec.template.metadata.labels.team],
      ['a', 'b', undefined],
    );
  });

  test('a patch turns a hook into an object and an object into a hook, in a diff as in the rollout', async () => {
    const hook = {
      ...configMap('', 'was-hook', {}),
      metadata: { name: 'was-hook', annotations: { 'helm.sh/hook': 'test' } },
    };
    const { ns, release } = await scene({ ...echoChart, 'templates/hook.yaml': JSON.stringify(hook) });
    const patch = (name: string, change: object) => ({
      target: { name },
      patch: JSON.stringify([{ path: '/metadata/annotations/helm.sh~1hook', ...change }]),
    });
    const patches = [patch('was-hook', { op: 'remove' }), patch('app', { op: 'add', value: 'pre-install' })];
    const resource = release({ postRenderers: [{ kustomize: { patches } }] });
    const { changes, hooks } = await diff(cluster, resource);
    assert.deepEqual(hooks, [{ event: 'pre-install', kind: 'ConfigMap', name: 'app' }]);
    const { state } = await cluster.ready(await cluster.apply(resource), 1);
    const names = (refs: Obj[]) => refs.map(({ name }) => name);
    assert.deepEqual(
      [names(changes.map(({ object }) => object)), names(state.inventory)],
      [['was-hook'], ['was-hook']],
    );
    assert.deepEqual(await echoed(cluster, ns), {});
  });

  test('a patch can mend an object whose kind is not served', async () => {
    const { ns, apply } = await scene({
      'templates/app.yaml': deploymentTemplate.replace('apps/v1', 'extensions/v1beta1'),
    });
    const replacing = (value: string) => {
      const patch = JSON.stringify([{ op: 'replace', path: '/apiVersion', value }]);
      return { postRenderers: [{ kustomize: { patches: [{ target: { kind: 'Deployment' }, patch }] } }] };
    };
    await cluster.failed(
      await apply(replacing('apps/v1beta2')),
      /no matches for kind "Deployment" in version "apps\/v1beta2"/,
      'Blocked',
    );
    await cluster.ready(await apply(replacing('apps/v1')), 1);
    await cluster.ready(await apply({ ...replacing('apps/v1'), values: { image: 'next' } }), 2);
    assert.equal((await deployment(ns)).spec.template.spec.containers[0].image, 'next');
  });

  for (const [postRenderStrategy, image] of [
    [undefined, 'job:2'],
    ['separate', 'job:2'],
    ['nohooks', 'job'],
  ]) {
    test(`postRenderStrategy ${postRenderStrategy ?? 'combined'} gives hooks of one name the image ${image}`, async () => {
      const hooks = {
        'templates/a.yaml': jobHook('hook', 'pre-install'),
        'templates/b.yaml': jobHook('hook', 'pre-delete'),
      };
      const { ns, apply } = await scene({ ...echoChart, ...hooks });
      const postRenderers = [{ kustomize: { images: [{ name: 'job', newTag: '2' }] } }];
      await cluster.ready(await apply({ postRenderStrategy, postRenderers }));
      assert.equal((await cluster.find('batch/v1/Job', ns, 'app-hook')).spec.template.spec.containers[0].image, image);
      const stored = await cluster.helm('get', 'hooks', 'app', '-n', ns);
      assert.equal(stored.match(/job:2/g)?.length, image === 'job' ? undefined : 2);
    });
  }
});
