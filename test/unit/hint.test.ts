import assert from 'node:assert/strict';
import { test } from 'node:test';
import { hintFor } from '../../lib/failures/hint.ts';

const at = (expression: string, reason: string) =>
  `app/templates/a.yaml:6:19\n  executing "app/templates/a.yaml" at <${expression}>:\n    ${reason}`;

const hinted: [cause: string, hint: string][] = [
  [at('.Values.a.b.c', 'nil pointer evaluating interface {}.b'), 'the template reads .b from a, which is not set'],
  [at('.Values.a.b.c', 'nil pointer evaluating interface {}.c'), 'the template reads .c from b, which is not set'],
  [at('b64enc', 'wrong type for value; expected string; got int64'), 'a value must be a string: quote it'],
  [
    'Deployment a/b: failed to create typed patch object (a/b; apps/v1, Kind=Deployment): .spec.nodeSelector.k8s.io/worker: expected string, got &value.valueUnstructured{Value:true}',
    '.spec.nodeSelector.k8s.io/worker must be a string: quote it',
  ],
  [
    'no matches for kind "PodSecurityPolicy" in version "policy/v1beta1"',
    'this cluster does not serve policy/v1beta1 PodSecurityPolicy: use a chart version that is made for it',
  ],
  [
    'no matches for kind "Gateway" in version "gateway.networking.k8s.io/v1beta1"',
    'install the CRD of gateway.networking.k8s.io/v1beta1 Gateway, and the release goes on by itself',
  ],
  ['spec.valuesFrom[0]: ConfigMap a/b does not exist', 'create the ConfigMap, and the release goes on by itself'],
  [
    "chart: https://a.example/a.tgz has the digest sha256:1, but the repository's index gives sha256:2",
    "have the repository's index made again, or, if you trust the archive, annotate this resource with helmq.dev/allow-digest-mismatch=true",
  ],
  [
    'chart: the newest are v1.15.0-r3; v1.15.0-r3 is a prerelease, and a range matches one only if it has a suffix such as -0',
    'ask for v1.15.0-r3 itself, or for a range such as ">=1.15.0-0"',
  ],
  ['ConfigMap a/b: namespaces "a" not found', 'create the namespace a, or set createNamespace'],
  [
    'ConfigMap a/b exists and cannot be imported into the current release: no Helm release owns it',
    'delete the object and run helmq retry, or let the release take ownership of it',
  ],
];

test('a cause whose fix is known has a hint', () => {
  for (const [cause, hint] of hinted) assert.equal(hintFor(cause), hint, cause);
});

test("a chart's own words, a container's log and a mistyped kind get no guess", () => {
  for (const cause of [
    'execution error at (app/templates/a.yaml:1:3): the field is immutable, so choose well',
    'pre-install hook Job a/b failed: Pod b-x: container main ended with exit code 1\nIts log ends:\nfield is immutable',
    'no matches for kind "Deploymnet" in version "apps/v1"',
    'library charts are not installable',
  ]) {
    assert.equal(hintFor(cause), undefined, cause);
  }
});
