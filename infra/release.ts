import { CustomResource, Duration, Stack } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { ReleaseProperties } from '../lib/declared/properties.ts';
import { formatDuration } from '../lib/util/duration.ts';
import type { ReleasePlan } from './release-plan.ts';
import type { ReleaseProvider } from './release-provider.ts';
import { secretAdvice, secretReference, valuesProperties } from './release-values.ts';

export interface ReleasePlace {
  provider: ReleaseProvider;
  /** Unset for the stack's first cluster. */
  cluster?: string;
  /** Changes when the name comes to mean another cluster, which must then get the release too. */
  location: string;
}

/** A Helm release that a deployment declares, and waits for. helmq looks after it from then on. */
export class HelmqRelease extends Construct {
  readonly releaseName: string;
  readonly namespace: string;

  constructor(scope: Construct, id: string, plan: ReleasePlan, { provider, cluster, location }: ReleasePlace) {
    super(scope, id);
    this.releaseName = plan.release;
    this.namespace = plan.namespace;
    const stack = Stack.of(this);
    const properties = { ...propertiesOf(stack, plan), Cluster: cluster, Location: location };
    // A token may be lazy, so only synthesis can tell what it comes to.
    const hasSecret = (): boolean => secretReference.test(JSON.stringify(stack.resolve(properties.Tokens ?? [])));
    this.node.addValidation({ validate: () => (hasSecret() ? [`values: ${secretAdvice}`] : []) });
    if (plan.chartAsset) provider.allowReading(plan.chartAsset);

    const resource = new CustomResource(this, 'Resource', {
      resourceType: 'Custom::HelmqRelease',
      serviceToken: provider.serviceToken,
      serviceTimeout: Duration.hours(1),
      removalPolicy: plan.removalPolicy,
      properties,
    });
    resource.node.addDependency(provider.readiness);
  }
}

function propertiesOf(stack: Stack, plan: ReleasePlan): ReleaseProperties {
  const { chartAsset: asset } = plan;
  const flag = (isSet?: boolean): string | undefined => (isSet ? 'true' : undefined);
  return {
    ...{ Release: plan.release, Namespace: plan.namespace, CreateNamespace: flag(plan.createNamespace) },
    ...{ Chart: plan.chart, Repository: plan.repository, Version: plan.version },
    ChartAsset: asset && { Bucket: asset.s3BucketName, Key: asset.s3ObjectKey },
    ...(plan.values && valuesProperties(stack, plan.values)),
    ValuesSecrets: plan.valuesSecrets?.map(({ name, keys }) => ({ Name: name, Keys: keys })),
    ...{ AuthSecret: plan.authSecret, DockerRegistrySecret: plan.dockerRegistrySecret },
    ...{ Wait: flag(plan.wait), Atomic: flag(plan.atomic), Timeout: formatDuration(plan.timeout.toMilliseconds()) },
    ...{ SkipCrds: flag(plan.skipCrds), TakeOwnership: flag(plan.takeOwnership), Drift: plan.drift },
  };
}
