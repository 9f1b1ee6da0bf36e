# Drains the hosts before `terraform destroy` removes their group, their provider and the cluster.
# It needs `ecs-capacity` on the PATH, and takes its credentials and Region from the environment.
#
# Give each aws_ecs_service `depends_on = [terraform_data.drain]`, so that it is destroyed first.
resource "terraform_data" "drain" {
  # A destroy-time provisioner can read only `self`.
  input = {
    cluster = aws_ecs_cluster_capacity_providers.this.cluster_name
    group   = aws_autoscaling_group.hosts.name
  }

  depends_on = [aws_ecs_capacity_provider.hosts]

  provisioner "local-exec" {
    when    = destroy
    command = "ecs-capacity drain \"$CLUSTER\" --group \"$GROUP\" --terminate --yes"
    environment = {
      CLUSTER = self.input.cluster
      GROUP   = self.input.group
    }
  }
}
