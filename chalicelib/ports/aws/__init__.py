"""The ports on AWS: DynamoDB, S3, Step Functions, Secrets Manager and CloudWatch."""
