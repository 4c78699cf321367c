# The two instance profiles that ray_cluster.yaml names. This is a CloudFormation template: see docs/running.md.
AWSTemplateFormatVersion: "2010-09-09"
Parameters:
  Bucket:
    Type: String
    Description: The name of the bucket that holds the runs, the cache and the indices.
Resources:
  BucketAccess:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetBucketLocation, s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
            Resource:
              - Fn::Sub: arn:aws:s3:::${Bucket}
              - Fn::Sub: arn:aws:s3:::${Bucket}/*
  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}]
      ManagedPolicyArns: [{Ref: BucketAccess}]
  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}]
      ManagedPolicyArns: [{Ref: BucketAccess}, "arn:aws:iam::aws:policy/AmazonEC2FullAccess"]
      Policies:
        # The head starts the workers, so it must look up their image and hand them their role. Ray's default role cannot.
        - PolicyName: start-workers
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "iam:PassRole", Resource: {"Fn::GetAtt": [WorkerRole, Arn]}}
              - {Effect: Allow, Action: "ssm:GetParameters", Resource: "arn:aws:ssm:*::parameter/aws/service/*"}
  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: sigmavortex-worker, Roles: [{Ref: WorkerRole}]}
  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: sigmavortex-head, Roles: [{Ref: HeadRole}]}
