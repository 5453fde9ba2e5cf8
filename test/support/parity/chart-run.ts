import type { Obj, TestCluster } from '../cluster.ts';
import { remember } from '../reset.ts';
import { configMap, object } from './case.ts';
import { type Deployment, type InstallerFactory, namespace, type Outcome, release, withHelm } from './installers.ts';
import { liveSnapshot, objectsAtRest } from './live-objects.ts';
import { type Snapshot, storedRevisions } from './snapshot.ts';
import { withStoredObjects } from './stored-objects.ts';

export interface StepResult extends Outcome {
  step: 'setup' | 'install' | 'upgrade' | 'uninstall';
  live: Snapshot;
  stored: Snapshot;
}

/** What the cluster held before the install, and after each step. A failed install is followed by no upgrade. */
export type Run = StepResult[];

/** Objects that no chart renders, and that a careless selector would take for the release's. */
function bystanders(): Obj[] {
  const marks = {
    labels: { 'app.kubernetes.io/managed-by': 'Helm', 'app.kubernetes.io/instance': release },
    annotations: { 'meta.helm.sh/release-name': release, 'meta.helm.sh/release-namespace': namespace },
  };
  const revisionOf = (name: string, place: string) => {
    const metadata = { namespace: place, labels: { owner: 'helm', name, version: '1', status: 'deployed' } };
    return object('v1', 'Secret', `sh.helm.release.v1.${name}.v1`, { type: 'helm.sh/release.v1' }, metadata);
  };
  return [
    configMap('bystander', {}, { namespace }),
    configMap('marked-bystander', {}, { namespace, ...marks }),
    configMap('marked-bystander', {}, { namespace: 'default', ...marks }),
    object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'marked-bystander', {}, marks),
    revisionOf(`${release}-2`, namespace),
    revisionOf(release, 'default'),
  ];
}

/** Installs, upgrades and uninstalls among bystanders. It leaves nothing behind. */
export async function runChart(cluster: TestCluster, installerFor: InstallerFactory, deployments: Deployment[]) {
  const run: Run = [];
  const createdAt = new Map<string, string>();
  async function record(step: StepResult['step'], outcome: Outcome) {
    const objects = await objectsAtRest(cluster);
    for (const { metadata } of objects) if (!createdAt.has(metadata.uid)) createdAt.set(metadata.uid, step);
    const stored = withStoredObjects(await storedRevisions(cluster, namespace, release));
    run.push({ step, ...outcome, live: liveSnapshot(objects, createdAt), stored });
  }

  const reset = await remember(cluster.sandbox);
  const installer = await installerFor(cluster);
  try {
    await cluster.namespace(namespace);
    await Promise.all(bystanders().map((bystander) => cluster.apply(bystander)));
    await record('setup', {});
    for (const [index, deployment] of deployments.entries()) {
      const outcome = await installer.deploy(deployment, index);
      await record(index === 0 ? 'install' : 'upgrade', outcome);
      if (outcome.error) break;
    }
    await record('uninstall', await installer.uninstall());
    return run;
  } finally {
    await installer.stop?.();
    await reset();
  }
}

/** Helm would drop such a field client-side, and by the rule helmq fails instead. */
const namesUnknownField = (error: string) => /field not declared in schema/.test(error);

/**
 * The two runs that helmq is held to. A step that Helm refuses server-side is tried client-side, in a new run, since the
 * refusal leaves Helm half way.
 */
export async function runWithHelm(cluster: TestCluster, deployments: Deployment[]): Promise<[Run, Run]> {
  const serverSide = await runChart(cluster, withHelm(), deployments);
  const [, ...steps] = serverSide;
  const refused = steps.findIndex(({ step, error }) => step !== 'uninstall' && error && !namesUnknownField(error));
  if (refused < 0) return [serverSide, await runChart(cluster, withHelm(), deployments)];
  const clientSide = await runChart(cluster, withHelm(refused), deployments);
  if (clientSide[refused + 1]?.error) return [serverSide, clientSide];
  return [clientSide, await runChart(cluster, withHelm(refused), deployments)];
}
