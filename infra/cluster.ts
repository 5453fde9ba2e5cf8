import { Stack } from 'aws-cdk-lib';
import { CfnParameter } from 'aws-cdk-lib/aws-ssm';
import { Construct } from 'constructs';
import { type ClusterClients, entryOf, grantAccess } from './cluster-access.ts';
import type { ClusterPlan } from './plan.ts';

/** One cluster of a fleet. It holds all that is that cluster's own, so adding or removing it touches no other. */
export class HelmqCluster extends Construct {
  /** In logs, notices and dead letters. */
  readonly clusterName: string;
  /** What the functions read about it, as JSON. */
  readonly entry: string;

  constructor(
    scope: Construct,
    name: string,
    plan: ClusterPlan,
    { clients, path }: { clients: ClusterClients; path: string },
  ) {
    super(scope, `Cluster-${name}`);
    this.clusterName = name;
    this.entry = Stack.of(this).toJsonString(entryOf(this, name, plan));
    const accessEntries = grantAccess(this, plan, clients, (client) => [this, `${client.node.id}AccessEntry`]);
    const parameter = new CfnParameter(this, 'Entry', { type: 'String', name: `${path}/${name}`, value: this.entry });
    // The functions take the cluster up once this is there.
    parameter.node.addDependency(...accessEntries);
  }
}
