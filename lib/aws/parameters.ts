import { paginateGetParametersByPath, SSMClient } from '@aws-sdk/client-ssm';
import { clientOptions } from './client-options.ts';

const client = new SSMClient(clientOptions);

export async function parametersUnder(path: string): Promise<string[]> {
  const pages = await Array.fromAsync(paginateGetParametersByPath({ client }, { Path: path }));
  return pages.flatMap(({ Parameters = [] }) => Parameters.flatMap(({ Value }) => Value ?? []));
}
