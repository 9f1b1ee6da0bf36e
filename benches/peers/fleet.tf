# The benchmark's fleet, which the simulator already has. It is imported as it is, and then destroyed.

terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

# The endpoint and the dummy credentials come from the environment.
provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

import {
  to = aws_autoscaling_group.hosts
  id = "hosts"
}

resource "aws_autoscaling_group" "hosts" {
  name     = "hosts"
  min_size = 0
  max_size = 10
  launch_template { name = "hosts" }
  lifecycle { ignore_changes = all }
}

import {
  to = aws_ecs_capacity_provider.hosts
  id = "arn:aws:ecs:us-east-1:123456789012:capacity-provider/spot"
}

resource "aws_ecs_capacity_provider" "hosts" {
  name = "spot"
  auto_scaling_group_provider { auto_scaling_group_arn = aws_autoscaling_group.hosts.arn }
  lifecycle { ignore_changes = all }
}

import {
  to = aws_ecs_cluster_capacity_providers.this
  id = "web"
}

resource "aws_ecs_cluster_capacity_providers" "this" {
  cluster_name       = "web"
  capacity_providers = [aws_ecs_capacity_provider.hosts.name]
}
