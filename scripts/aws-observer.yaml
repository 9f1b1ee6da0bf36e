AWSTemplateFormatVersion: "2010-09-09"
Description: Reports CloudFormation's reads to scripts/check-on-aws, which deletes this stack when it ends.

Resources:
  Reports:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true

  # A nested stack's template must be in a bucket.
  Templates:
    Type: AWS::S3::Bucket

  Observer:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: python3.13
      Handler: index.handler
      Timeout: 90
      Role: !GetAtt ObserverRole.Arn
      Environment:
        Variables:
          QUEUE: !Ref Reports
      Code:
        ZipFile: "# check-on-aws puts aws_observer.py here."

  # It may not log, so it leaves no log group behind.
  ObserverRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: observe
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt Reports.Arn
              # The stacks that it watches are named after this one.
              - Effect: Allow
                Action:
                  - cloudformation:DescribeChangeSet
                  - cloudformation:DescribeStackEvents
                  - cloudformation:DescribeStackResources
                  - cloudformation:DescribeStacks
                  - cloudformation:GetTemplate
                  - cloudformation:ListStackResources
                Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}-*/*

Outputs:
  ServiceToken:
    Value: !GetAtt Observer.Arn
  Queue:
    Value: !Ref Reports
  Bucket:
    Value: !Ref Templates
