import { Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { messageOf } from '../lib/failures/failure.ts';
import { tenantFlagOf } from '../lib/settings/settings.ts';
import { allowPulling, locationOf } from './cluster-access.ts';
import type { HelmqFunction } from './function.ts';
import type { ClusterPlan } from './plan.ts';
import { refuse } from './prop-checks.ts';
import { ecrArnOf, releasePlanFrom } from './release-plan.ts';
import type { ReleaseProps } from './release-props.ts';
import type { ReleaseProvider } from './release-provider.ts';
import { HelmqRelease } from './release.ts';

export interface ReleaseSupport {
  reconcile: HelmqFunction;
  /** Made for the first release, so that a stack with none has no part of it. */
  provider(): ReleaseProvider;
}

/** The releases that are declared for one cluster. */
export class ClusterReleases {
  /** The ECR repositories that the cluster may pull from: those of its props, and those of its releases. */
  readonly ecrArns: string[];
  readonly #scope: Construct;
  readonly #cluster: { name?: string; plan: ClusterPlan };
  readonly #support: ReleaseSupport;
  readonly #added: HelmqRelease[] = [];

  constructor(scope: Construct, cluster: { name?: string; plan: ClusterPlan }, support: ReleaseSupport) {
    this.#scope = scope;
    this.#cluster = cluster;
    this.#support = support;
    this.ecrArns = cluster.plan.ecrRepositories.map(({ repositoryArn }) => repositoryArn);
  }

  add(id: string, props: ReleaseProps): HelmqRelease {
    try {
      return this.#add(id, props);
    } catch (error) {
      throw new Error(`release ${id}: ${messageOf(error)}`, { cause: error });
    }
  }

  #add(id: string, props: ReleaseProps): HelmqRelease {
    const stack = Stack.of(this.#scope);
    const plan = releasePlanFrom(props);
    const ecrArn = ecrArnOf(stack, plan);
    const twin = this.#added.find((other) => other.releaseName === plan.release && other.namespace === plan.namespace);
    refuse([
      twin !== undefined &&
        `${twin.node.path} is the release ${plan.release} in ${plan.namespace} too, so give one another release name`,
      ecrArn !== undefined &&
        tenantFlagOf(this.#cluster.plan.settings) !== undefined &&
        "under defaultServiceAccount or noCrossNamespaceRefs no resource may use helmq's AWS identity, so give dockerRegistrySecret",
    ]);
    if (ecrArn && !this.ecrArns.includes(ecrArn)) {
      this.ecrArns.push(ecrArn);
      allowPulling(this.#support.reconcile, [ecrArn]);
    }
    const release = new HelmqRelease(this.#scope, `Release-${id}`, plan, {
      provider: this.#support.provider(),
      cluster: this.#cluster.name,
      location: stack.toJsonString(locationOf(this.#scope, this.#cluster.plan)),
    });
    this.#added.push(release);
    return release;
  }
}
