import { Lazy, Stack } from 'aws-cdk-lib';
import { CfnParameter } from 'aws-cdk-lib/aws-ssm';
import { Construct, type IConstruct } from 'constructs';
import { type ClusterClients, entryOf, grantAccess } from './cluster-access.ts';
import { ClusterReleases, type ReleaseSupport } from './cluster-releases.ts';
import type { ClusterPlan } from './plan.ts';
import type { ReleaseProps } from './release-props.ts';
import type { HelmqRelease } from './release.ts';

/** One cluster of a fleet. It holds all that is that cluster's own, so adding or removing it touches no other. */
export class HelmqCluster extends Construct {
  /** In logs, notices and dead letters. */
  readonly clusterName: string;
  /** What the functions read about it, as JSON. */
  readonly entry: string;
  /** Once this exists, the functions may serve the cluster. */
  readonly access: IConstruct;
  readonly #releases: ClusterReleases;

  constructor(
    scope: Construct,
    name: string,
    plan: ClusterPlan,
    { clients, path, support }: { clients: ClusterClients; path: string; support: ReleaseSupport },
  ) {
    super(scope, `Cluster-${name}`);
    this.clusterName = name;
    this.#releases = new ClusterReleases(this, { name, plan }, support);
    this.entry = Lazy.string({
      produce: () => Stack.of(this).toJsonString(entryOf(this, name, plan, this.#releases.ecrArns)),
    });
    const accessEntries = grantAccess(this, plan, clients, (client) => [this, `${client.node.id}AccessEntry`]);
    this.access = new CfnParameter(this, 'Entry', { type: 'String', name: `${path}/${name}`, value: this.entry });
    this.access.node.addDependency(...accessEntries);
  }

  /** Declares a Helm release in this cluster. The deployment waits for it, and fails with its cause. */
  addRelease(id: string, props: ReleaseProps): HelmqRelease {
    const release = this.#releases.add(id, props);
    release.node.addDependency(this.access);
    return release;
  }
}
