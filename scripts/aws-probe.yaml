AWSTemplateFormatVersion: "2010-09-09"
Description: Instruments for scripts/check-on-aws, which deletes this stack when it ends.

Parameters:
  GroupName:
    Type: String
    Description: The one group that ResizeRole may change.
  Generation:
    Type: String
    Description: '"new" replaces Subject and then fails, so that the stack rolls back.'
    AllowedValues: [old, new]

Conditions:
  Breaks: !Equals [!Ref Generation, new]

Resources:
  Subject:
    Type: Custom::Subject
    Properties:
      ServiceToken: !GetAtt Recorder.Arn
      ServiceTimeout: 120
      Id: !Ref Generation

  Broken:
    Type: Custom::Broken
    Condition: Breaks
    DependsOn: Subject
    Properties:
      ServiceToken: !GetAtt Recorder.Arn
      ServiceTimeout: 120
      Id: broken

  Requests:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true

  Recorder:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: python3.13
      Handler: index.handler
      Timeout: 30
      Role: !GetAtt RecorderRole.Arn
      Environment:
        Variables:
          QUEUE: !Ref Requests
      Code:
        ZipFile: |
          import json, os, urllib.request
          import boto3

          def handler(event, context):
              kind, asked = event["RequestType"], event["ResourceProperties"]["Id"]
              given = event.get("PhysicalResourceId", asked)
              if asked != "broken":
                  boto3.client("sqs").send_message(
                      QueueUrl=os.environ["QUEUE"],
                      MessageBody=f"Update {given} to {asked}" if kind == "Update" else f"{kind} {given}",
                      MessageGroupId="requests",
                      MessageDeduplicationId=event["RequestId"],
                  )
              answer = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
              answer["PhysicalResourceId"] = given if kind == "Delete" else asked
              answer["Status"] = "FAILED" if (kind, asked) == ("Create", "broken") else "SUCCESS"
              answer["Reason"] = "As check-on-aws intends."
              urllib.request.urlopen(urllib.request.Request(
                  event["ResponseURL"], json.dumps(answer).encode(), {"Content-Type": ""}, method="PUT"
              ))

  # It may not log, so it leaves no log group behind.
  RecorderRole:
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
        - PolicyName: record
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt Requests.Arn

  # Like the function's role, it has neither ec2:RunInstances nor iam:PassRole.
  ResizeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              AWS: !Ref AWS::AccountId
            Action: sts:AssumeRole
      Policies:
        - PolicyName: resize
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: autoscaling:UpdateAutoScalingGroup
                Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/${GroupName}

Outputs:
  RequestQueue:
    Value: !Ref Requests
  ResizeRole:
    Value: !GetAtt ResizeRole.Arn
