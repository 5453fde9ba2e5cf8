import assert from 'node:assert/strict';
import { test } from 'node:test';
import { completionOf, readinessOf } from '../../lib/kube/readiness.ts';
import { legacyReadinessOf } from '../../lib/kube/legacy-readiness.ts';
import { hasRun, troubleOf } from '../../lib/kube/pod-trouble.ts';
import { endingOf } from '../../lib/kube/vanished-job.ts';

const created = '2026-01-01T00:00:00Z';
const of =
  (apiVersion, kind) =>
  (status, spec = {}, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { name: 'a', generation: 1, creationTimestamp: created, ...metadata },
    spec,
    status,
  });
const [deployment, statefulSet, daemonSet] = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) =>
  of('apps/v1', kind),
);
const [pod, claim, service] = ['Pod', 'PersistentVolumeClaim', 'Service'].map((kind) => of('v1', kind));
const job = of('batch/v1', 'Job');
const crd = of('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
const custom = of('example.com/v1', 'Deployment');
const having = (type, status, reason) => ({ conditions: [{ type, status, reason }] });
const one = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, currentReplicas: 1 };
const available = { ...one, ...having('Available', 'True') };
const waiting = (reason, message) => ({ name: 'main', state: { waiting: { reason, message } } });
const unschedulable = pod({ phase: 'Pending', ...having('PodScheduled', 'False', 'Unschedulable') });

const expectations = {
  ready: {
    'a paused Deployment, even before its controller has seen it': deployment(
      { observedGeneration: 0 },
      { paused: true },
    ),
    'a Deployment without a deadline': deployment(available),
    'a StatefulSet updated on delete': statefulSet({}, { updateStrategy: { type: 'OnDelete' } }),
    'a StatefulSet updated up to its partition': statefulSet(
      { ...one, updatedReplicas: 0 },
      { updateStrategy: { rollingUpdate: { partition: 1 } } },
    ),
    'a DaemonSet with no node': daemonSet({ observedGeneration: 1, desiredNumberScheduled: 0 }),
    'a LoadBalancer without an external address': service({}, { type: 'LoadBalancer', clusterIP: '10.0.0.1' }),
    'a Pod that has failed': pod({ phase: 'Failed' }),
    'an established CRD': crd(having('Established', 'True')),
    'a custom resource without status': custom(undefined),
    'a custom resource with a status of another shape': custom({
      conditions: { Ready: 'False' },
      observedGeneration: 'a',
    }),
  },
  progressing: {
    'an object being deleted': custom({}, {}, { deletionTimestamp: created }),
    'a failure of an earlier generation': deployment({
      observedGeneration: 0,
      ...having('Progressing', 'False', 'ProgressDeadlineExceeded'),
    }),
    'a Deployment with an old Pod': deployment({ ...available, replicas: 2 }),
    'a Deployment whose ReplicaSet is not yet available': deployment(available, { progressDeadlineSeconds: 600 }),
    'a StatefulSet between revisions': statefulSet({ ...one, currentRevision: 'a', updateRevision: 'b' }),
    'an unobserved DaemonSet': daemonSet({ desiredNumberScheduled: 0 }),
    'a pending claim': claim({ phase: 'Pending' }),
    'a Job that has not started': job({}),
    'a Pod that was just found unschedulable': unschedulable,
    'a CRD being installed': crd(having('Established', 'False', 'Installing')),
    'a custom resource that is not Ready': custom(having('Ready', 'False')),
    'a reconciling custom resource': custom(having('Reconciling', 'True')),
  },
  failed: {
    'a failed Job that its TTL is removing': job(having('Failed', 'True'), {}, { deletionTimestamp: created }),
    'a Deployment past its deadline': deployment(having('Progressing', 'False', 'ProgressDeadlineExceeded')),
    'a crashing Pod': pod({ phase: 'Running', containerStatuses: [waiting('CrashLoopBackOff')] }),
    'a failed Job': job(having('Failed', 'True')),
    'a CRD whose names are taken': crd(having('NamesAccepted', 'False')),
    'a stalled custom resource': custom(having('Stalled', 'True')),
  },
};

for (const [state, objects] of Object.entries(expectations)) {
  test(`what kstatus calls ${state}`, () => {
    for (const [name, object] of Object.entries(objects))
      assert.equal(readinessOf(object, Date.parse(created)).state, state, name);
  });
}

test('an unschedulable Pod fails after 15 seconds', () => {
  assert.equal(readinessOf(unschedulable, Date.parse(created) + 15_000).state, 'failed');
});

test('only Jobs and Pods have to run to an end', () => {
  const pods = ['Running', 'Succeeded', 'Failed'].map((phase) => pod({ phase }));
  const objects = [...pods, job({ startTime: created }), job(having('Complete', 'True')), deployment({})];
  assert.deepEqual(
    objects.map((object) => completionOf(object).state),
    ['progressing', 'ready', 'failed', 'progressing', 'ready', 'ready'],
  );
});

test("a Pod's trouble is its own verdict, a container's wait, or the exit before a restart", () => {
  const unconfigured = pod({ containerStatuses: [waiting('CreateContainerConfigError', 'secret "db" not found')] });
  assert.equal(troubleOf(unconfigured).text, 'container main: CreateContainerConfigError: secret "db" not found');
  assert.equal(hasRun(unconfigured), false);
  assert.equal(troubleOf(pod({ reason: 'Evicted', message: 'low on memory' })).text, 'Evicted: low on memory');
  assert.equal(troubleOf(pod({ containerStatuses: [waiting('ContainerCreating')] })).isFault, false);
  const lastState = { terminated: { exitCode: 137, reason: 'OOMKilled' } };
  assert.deepEqual(troubleOf(pod({ containerStatuses: [{ name: 'main', state: { running: {} }, lastState }] })), {
    text: 'container main was restarted after it ended with exit code 137 (OOMKilled)',
    isFault: true,
    log: { container: 'main', previous: true },
  });
});

test("what Helm's legacy waiter makes of each kind", () => {
  const seen = { observedGeneration: 1 };
  const template = (image, labels = {}) => ({ metadata: { labels: { app: 'a', ...labels } }, spec: { image } });
  const rolling = (rollingUpdate = {}) => ({ type: 'RollingUpdate', rollingUpdate });
  const web = (replicas, strategy, status = seen) =>
    deployment(status, { replicas, strategy, template: template('new') }, { uid: 'web' });
  const set = (readyReplicas, image = 'new', uid = 'web') =>
    of('apps/v1', 'ReplicaSet')(
      { ...seen, readyReplicas },
      { template: template(image, { 'pod-template-hash': image }) },
      { ownerReferences: [{ uid, controller: true }] },
    );
  const quarter = rolling({ maxUnavailable: '25%', maxSurge: '25%' });
  const database = (status, partition = 0) =>
    statefulSet(
      { ...seen, readyReplicas: 2, updatedReplicas: 2, ...status },
      { replicas: 2, updateStrategy: rolling({ partition }) },
    );
  const agents = (status) =>
    daemonSet(
      { ...seen, desiredNumberScheduled: 3, updatedNumberScheduled: 3, ...status },
      { updateStrategy: rolling({ maxUnavailable: '10%' }) },
    );
  const onDelete = { updateStrategy: { type: 'OnDelete' } };
  const [readyPod, endedPod] = [pod(having('Ready', 'True')), pod({ phase: 'Succeeded' })];
  const controller = of('v1', 'ReplicationController')(seen);
  const balancer = { type: 'LoadBalancer', clusterIP: '10.0.0.1' };
  const once = { completions: 1, backoffLimit: 1 };
  const pastDeadline = { ...seen, ...having('Progressing', 'False', 'ProgressDeadlineExceeded') };
  const cases = [
    ['ready', 'a Deployment short of its maxUnavailable', web(4, quarter), [set(3), set(1, 'old')]],
    ['progressing', 'a Deployment rounds that down', web(3, quarter), [set(2)]],
    [
      'ready',
      'one Pod may lack if both limits are none',
      web(1, rolling({ maxUnavailable: '1%', maxSurge: 0 })),
      [set(0)],
    ],
    ['progressing', 'none may under Recreate', web(4, { type: 'Recreate' }), [set(3)]],
    ['progressing', 'old Pods do not count', web(1, quarter), [set(1, 'old'), set(0)]],
    ['progressing', "nor do another Deployment's", web(1, quarter), [set(1, 'new', 'other')]],
    ['progressing', 'a Deployment not yet seen', web(1, quarter, { observedGeneration: 0 }), [set(1)]],
    ['progressing', 'a Deployment past its deadline', web(1, quarter, pastDeadline), [set(0)]],
    ['ready', 'a paused Deployment', deployment({}, { paused: true })],
    ['ready', 'a StatefulSet', database({})],
    ['progressing', 'a StatefulSet with a Pod too many', database({ readyReplicas: 3 })],
    ['progressing', 'a StatefulSet between revisions', database({ updateRevision: 'b' })],
    ['ready', 'a StatefulSet at its partition', database({ updateRevision: 'b', updatedReplicas: 1 }, 1)],
    ['progressing', 'a StatefulSet short of it', database({ updatedReplicas: 0 }, 1)],
    ['ready', 'a StatefulSet updated on delete', statefulSet(seen, onDelete)],
    ['progressing', 'the same, not yet seen', statefulSet({}, onDelete)],
    ['ready', 'a DaemonSet rounds maxUnavailable up', agents({ numberReady: 2 })],
    ['progressing', 'a DaemonSet short of that', agents({ numberReady: 1 })],
    ['progressing', 'a DaemonSet with an old Pod', agents({ numberReady: 3, updatedNumberScheduled: 2 })],
    ['ready', 'a DaemonSet updated on delete', daemonSet({ ...seen, desiredNumberScheduled: 1 }, onDelete)],
    ['ready', 'a ReplicaSet with no Pod', set(0)],
    ['progressing', 'a ReplicaSet with an unready Pod', set(1), [readyPod, endedPod]],
    ['ready', 'a ReplicationController', controller, [readyPod]],
    ['progressing', 'the same with an unready Pod', controller, [endedPod]],
    ['ready', 'a ready Pod', readyPod],
    ['progressing', 'a Pod that has ended', endedPod],
    ['ready', 'a Job with its completions', job({ succeeded: 1, failed: 1 }, once)],
    ['progressing', 'a Job with a retry left', job({ failed: 1 }, once)],
    ['failed', 'a Job with none', job({ failed: 2 }, once)],
    ['failed', 'a Job past its deadline', job(having('Failed', 'True', 'DeadlineExceeded'), once)],
    ['ready', 'a Job with no number of completions', job({}, { backoffLimit: 1 })],
    ['progressing', 'a LoadBalancer with no address', service({}, balancer)],
    ['ready', 'one with an address', service({ loadBalancer: { ingress: [{ hostname: 'a' }] } }, balancer)],
    ['ready', 'one with an external IP', service({}, { ...balancer, externalIPs: ['10.0.0.2'] })],
    ['ready', 'an ExternalName', service({}, { type: 'ExternalName' })],
    ['progressing', 'a Service with no cluster IP', service({})],
    ['ready', 'a bound claim', claim({ phase: 'Bound' })],
    ['progressing', 'a pending claim', claim({ phase: 'Pending' })],
    ['ready', 'an established CRD', crd(having('Established', 'True'))],
    ['ready', 'a CRD whose names are taken', crd(having('NamesAccepted', 'False'))],
    ['progressing', 'a new CRD', crd({})],
    ['ready', 'a custom resource that is not Ready', custom(having('Ready', 'False'))],
  ];
  for (const [state, name, object, selected = []] of cases)
    assert.equal(legacyReadinessOf(object, selected).state, state, name);
});

test('how a Job that is gone ended, by its Events', () => {
  const at = (second) => `2026-01-01T00:00:0${second}Z`;
  const event = (uid, reason, second, count = 1) => ({
    metadata: { creationTimestamp: at(second) },
    involvedObject: { uid },
    reason,
    count,
  });
  const since = { since: at(5) };
  const cases = [
    ['complete', since, [event('a', 'FailedCreate', 5), event('a', 'Completed', 6)]],
    ['complete', since, [event('a', 'SuccessfulCreate', 1), event('a', 'Completed', 6)]],
    ['failed', since, [event('a', 'DeadlineExceeded', 6), event('a', 'SuccessfulDelete', 6)]],
    ['unfinished', since, [event('a', 'SuccessfulCreate', 5)]],
    ['unknown', since, []],
    // The controller has stopped recording.
    ['unknown', since, [event('a', 'SuccessfulCreate', 5, 9), event('a', 'SuccessfulCreate', 6, 16)]],
    // An earlier Job of the same name says nothing of this one.
    ['unknown', since, [event('old', 'Completed', 4)]],
    ['unknown', since, [event('old', 'BackoffLimitExceeded', 4)]],
    ['unfinished', since, [event('old', 'Completed', 5), event('a', 'SuccessfulCreate', 5)]],
    ['failed', since, [event('a', 'BackoffLimitExceeded', 7), event('old', 'Completed', 5)]],
    ['complete', since, [event('old', 'BackoffLimitExceeded', 5), event('a', 'Completed', 7)]],
    ['unknown', { uid: 'a' }, [event('other', 'Completed', 7)]],
    ['complete', { uid: 'a' }, [event('a', 'Completed', 1), event('other', 'PodFailurePolicy', 7)]],
  ];
  for (const [state, run, events] of cases) assert.equal(endingOf(events, run).state, state, JSON.stringify(events));
});
